"""The tagger's configuration, and the names of its files in a bundle."""

from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from chartstream.records.base import FrozenStruct, VersionedRecord
from chartstream.text.heads import HEAD_CLASSES

CONFIG_FILE = "config.json"
WORDS_FILE = "words.npz"
LEXICON_FILE = "lexicon.npz"
GENRE_FILE = "genre.npz"
HEADINGS_FILE = "headings.npz"
COMMON_WORDS_FILE = "common_words.npz"
INPUT_LAYER_FILE = "input_layer.npz"
WORD_GRAPH_FILE = "word_encoder.onnx"
WINDOW_GRAPH_FILE = "window_encoder.onnx"

LayerSize = Annotated[int, msgspec.Meta(ge=1, le=2048)]


class NetworkConfig(FrozenStruct, frozen=True, forbid_unknown_fields=True, omit_defaults=False):
    """Network architecture. `width` is the word encoding size and `hidden` the state size of each LSTM."""

    characters: Literal["cnn", "lstm", "none"] = "cnn"
    parts_of_speech: bool = False
    width: LayerSize = 64
    hidden: LayerSize = 72


class DecodingBiases(FrozenStruct, frozen=True):
    """Log-odds biases that decoding adds to the emission scores. Tuned on the development set."""

    entity: float = 0.0
    """Applied to every entity tag. Trades precision for recall."""
    repeat: float = 0.0
    """Applied to a phrase that is an entity elsewhere in the note."""
    abbreviation: float = 0.0
    """Applied to an abbreviation that the note defines, towards the label of its long form."""


class TaggerConfig(VersionedRecord, frozen=True, kw_only=True):
    labels: tuple[str, ...]
    shape: NetworkConfig
    biases: DecodingBiases = msgspec.field(name="nudges")
    transitions: list[list[float]]
    """CRF transition scores, indexed by [previous tag][tag]."""
    heads: tuple[str, ...] = ()
    """The auxiliary heads, in the order of their columns, which follow those of the tags."""
    static_scales: bool = False
    """Whether the window graph has constant int8 scales. Older bundles have dynamic ones."""

    def __post_init__(self) -> None:
        if unknown_heads := sorted(set(self.heads) - HEAD_CLASSES.keys()):
            raise ValueError(f"unknown heads {unknown_heads}; valid heads are {list(HEAD_CLASSES)}")

    @classmethod
    def load(cls, directory: Path) -> Self:
        return msgspec.json.decode((directory / CONFIG_FILE).read_bytes(), type=cls)

    def save(self, directory: Path) -> None:
        (directory / CONFIG_FILE).write_bytes(msgspec.json.encode(self) + b"\n")
