"""A uniform sample of a stream of unknown length."""

from collections.abc import Iterable
from random import Random


class Reservoir[Item]:
    def __init__(self, size: int, seed: int) -> None:
        self.items: list[Item] = []
        self.seen = 0
        self._size = size
        self._random = Random(seed)

    def add(self, item: Item) -> None:
        self.seen += 1
        if len(self.items) < self._size:
            self.items.append(item)
        elif (index := self._random.randrange(self.seen)) < self._size:
            self.items[index] = item

    def extend(self, items: Iterable[Item]) -> None:
        for item in items:
            self.add(item)
