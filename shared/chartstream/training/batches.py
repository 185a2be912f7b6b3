"""Split annotated notes into the windows used at inference, and batch them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from chartstream.core.arrays import Int32Array
from chartstream.ner.crf import count_tags
from chartstream.ner.token_features import TokenFeatures
from chartstream.ner.word_features import WordTable
from chartstream.records.notes import Span
from chartstream.text.tokenizer import Tokens
from chartstream.training.network import BatchInputs

_BATCHES_PER_BUCKET = 8


class Targets(NamedTuple):
    """Per token, a gold tag or a row of target emission scores, and a row for the auxiliary heads."""

    tags: NDArray[np.int32 | np.float32]
    auxiliary: NDArray[np.float16]

    @classmethod
    def create_empty(cls, token_count: int) -> Self:
        return cls(np.zeros(token_count, np.int32), np.zeros((token_count, 0), np.float16))


class Window(NamedTuple):
    tokens: Tokens
    start: int
    feature_ids: Int32Array
    targets: Targets
    objective_index: int


def find_token_ranges(tokens: Tokens, spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Yield for each span the first token that it overlaps, and the token after the last."""
    first_indexes = np.searchsorted(tokens.ends, [span.start for span in spans], side="right").tolist()
    return zip(
        first_indexes, np.searchsorted(tokens.starts, [span.end for span in spans]).tolist(), strict=True
    )


def encode_gold_tags(tokens: Tokens, spans: Sequence[Span], labels: Sequence[str]) -> Int32Array:
    """Encode spans as BIO tags on the tokens they overlap, skipping those with a tagged token."""
    tags = np.zeros(len(tokens), np.int32)
    for span, (first, end) in zip(spans, find_token_ranges(tokens, spans), strict=True):
        if first < end and not tags[first:end].any():
            tags[first:end] = count_tags(labels.index(span.label)) + 1
            tags[first] -= 1
    return tags


def split_windows(
    tokens: Tokens, features: TokenFeatures, targets: Targets, objective_index: int
) -> Iterator[Window]:
    for start, end in pairwise(features.windows.tolist()):
        window_targets = Targets(targets.tags[start:end], targets.auxiliary[start:end])
        yield Window(tokens, start, features.feature_ids[start:end], window_targets, objective_index)


def build_batches(windows: list[Window], batch_size: int, random: np.random.Generator) -> list[list[Window]]:
    """Return shuffled batches of similar-length windows, each sorted by objective."""
    shuffled = [windows[index] for index in random.permutation(len(windows))]
    batches = []
    for first in range(0, len(shuffled), batch_size * _BATCHES_PER_BUCKET):
        bucket = sorted(
            shuffled[first : first + batch_size * _BATCHES_PER_BUCKET], key=lambda each: len(each.feature_ids)
        )
        for start in range(0, len(bucket), batch_size):
            batches.append(sorted(bucket[start : start + batch_size], key=lambda each: each.objective_index))
    return [batches[index] for index in random.permutation(len(batches))]


def collate_windows(windows: Sequence[Window], table: WordTable) -> BatchInputs:
    """Build the network's inputs, deduplicating words so that each is encoded once."""
    token_indexes = [
        np.arange(each.start, each.start + len(each.feature_ids), dtype=np.int32) for each in windows
    ]
    pairs = list(zip((each.tokens for each in windows), token_indexes, strict=True))
    orth_hashes = np.concatenate([tokens.orth_hashes[indexes] for tokens, indexes in pairs])
    _, first_indexes, words = np.unique(orth_hashes, return_index=True, return_inverse=True)
    columns = zip(*(table.build_inputs(tokens, indexes) for tokens, indexes in pairs), strict=True)
    arrays = (
        *(np.concatenate(column)[first_indexes] for column in columns),
        words,
        np.concatenate([each.feature_ids for each in windows]),
        np.array([len(indexes) for indexes in token_indexes]),
    )
    return BatchInputs(*(torch.from_numpy(array).long() for array in arrays))
