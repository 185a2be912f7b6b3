"""Track how much of each note's clinical vocabulary the selected notes already contain."""

from collections.abc import Sequence

from chartstream.features.bags import Bag
from chartstream.features.vocabulary import Vocabulary
from chartstream.text.hashing import ABSENT

_DECAY_PER_SELECTION = 0.5


class WordNovelty:
    """A word's weight is halved by each selected note that contains it."""

    def __init__(self, bags: Sequence[Bag], vocabulary: Vocabulary) -> None:
        rows = (vocabulary.find_rows(bag.keys) for bag in bags)
        self._word_rows = [each[each != ABSENT] for each in rows]
        self._weights = vocabulary.clinical_fractions**3

    def count_novel_words(self, row: int) -> float:
        """Count a note's distinct words, each weighted by how strongly clinical and how novel it is."""
        return float(self._weights[self._word_rows[row]].sum())

    def mark_selected(self, row: int) -> None:
        self._weights[self._word_rows[row]] *= _DECAY_PER_SELECTION
