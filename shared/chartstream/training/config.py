"""A recipe says what a tagger is made of and what it learns from. Its paths are relative to its file."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from chartstream.core.errors import ChartstreamError
from chartstream.ner.config import NetworkConfig

SERVED_HEAD = "served"

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Tables(_Table, frozen=True):
    """Word2vec text files, which are joined side by side; a file of Brown clusters; lexicon files."""

    vectors: tuple[Path, ...] = ()
    brown: Path | None = None
    lexicons: tuple[Path, ...] = ()


class Schedule(_Table, frozen=True):
    """`epochs` left out suits the amount of data. A `vector_learning_rate` of 0 freezes the vectors.

    `word_dropout` is how often the rarest words' vectors are hidden. `batch` counts windows, and a small set
    of notes gets smaller batches.
    """

    epochs: Annotated[int, Meta(gt=0)] | None = None
    learning_rate: Positive = 0.004
    vector_learning_rate: Annotated[float, Meta(ge=0)] = 0.01
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.3
    word_dropout: Share = 0.35
    batch: Annotated[int, Meta(gt=0)] = 24
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0


FROM_SHIPPED = Schedule(vector_learning_rate=0.005, dropout=0.35)
"""An encoder that is already trained fits quickly, and so gains from more noise and steadier vectors."""

FINE_TUNING = Schedule(epochs=8, learning_rate=0.002, vector_learning_rate=0.06, dropout=0, word_dropout=0)
"""Most is learned in the words' own vectors, and with no noise, which disturbs least what the bundle knew."""


class Augment(_Table, frozen=True):
    """How often each change is made: to a note for `capitals` and `lists`, else where one is possible."""

    capitals: Share = 0.06
    shorthand: Share = 0.0
    lists: Share = 0.0
    swaps: Share = 0.1


class Reading(_Table, frozen=True):
    """Unlabelled text, which pretraining reads `repeat` times. A fraction reads a sample of it."""

    files: tuple[Path, ...]
    repeat: Positive = 1.0


class Corpus(_Table, frozen=True):
    """Annotated files. Corpora that follow other guidelines teach the encoder through a `head` of their own.

    `labels` renames labels and drops the rest. Of two spans that overlap, one whose label is in `prefer`
    wins, and otherwise the longer. Each epoch reads the corpus `repeat` times. A `synthetic` corpus,
    made by a program, never counts as coverage. One of an `other_genre` has its conventions followed only in
    texts that are like its own.
    """

    files: tuple[Path, ...]
    source: str | None = None
    labels: dict[str, str] | None = None
    prefer: tuple[str, ...] = ()
    head: str = SERVED_HEAD
    repeat: Positive = 1.0
    synthetic: bool = False
    other_genre: bool = False
    augment: Augment = Augment()

    @property
    def annotated(self) -> bool:
        """Whether these are real notes that carry the bundle's own labels."""
        return self.head == SERVED_HEAD and not self.synthetic


class Unlabelled(_Table, frozen=True):
    """Text for the teacher to label: a random sample of at most about so many `words`."""

    files: tuple[Path, ...]
    words: Annotated[int, Meta(gt=0)] = 500_000
    repeat: Positive = 1.0
    capitals: Share = Augment().capitals


class Teaching(_Table, frozen=True):
    """The teacher reads the states that the `transformer` has after these `layers`."""

    transformer: str
    texts: Annotated[tuple[Unlabelled, ...], Meta(min_length=1)]
    layers: Annotated[tuple[Annotated[int, Meta(gt=0)], ...], Meta(min_length=1)] = (4, 6, 8)
    epochs: Annotated[int, Meta(gt=0)] = 12


class Recipe(_Table, frozen=True):
    """With `start`, a bundle gives the shape, the tables and the first weights."""

    name: Annotated[str, Meta(pattern=r"^\w[\w.-]*$")] = "site"
    language: str | None = None
    credits: tuple[str, ...] = ()
    start: str | None = None
    shape: NetworkConfig = NetworkConfig()
    tables: Tables = Tables()
    schedule: Schedule = Schedule()
    pretrain: tuple[Reading, ...] = ()
    train: tuple[Corpus, ...] = ()
    teacher: Teaching | None = None
    dev: tuple[Corpus, ...] = ()
    unlabelled: tuple[Path, ...] = ()
    literature: tuple[Path, ...] = ()


def read_recipe(path: Path) -> Recipe:
    def beside_recipe(_type: type, value: str) -> Path:
        return path.parent / value

    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        recipe = msgspec.convert(fields, Recipe, dec_hook=beside_recipe)
    except (UnicodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ChartstreamError(f"{path}: {error}") from None
    if recipe.start is not None and fields.keys() & {"shape", "tables"}:
        raise ChartstreamError(f"{path}: `start` brings its own shape and tables, so leave those out")
    return recipe
