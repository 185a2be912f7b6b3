"""Targets and loss of the auxiliary heads, which classify each token beside the CRF.

A target is one row per token, with each head's class weights in that head's columns. A row of zeros masks the
token, so gold annotations, a teacher's probabilities and missing layers share one loss.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from chartstream.core.arrays import Float32Array
from chartstream.records.notes import ModifierSpan, Note, Span
from chartstream.text.heads import HEAD_CLASSES, MODIFIER_SPAN_TYPES, compute_head_columns
from chartstream.text.tokenizer import Tokens
from chartstream.training.batches import encode_gold_tags, find_token_ranges

AuxiliaryTargets = NDArray[np.float16]

_MODIFIER_HEAD, _STATUS_HEAD = "modifier", "status"
_MIN_EXAMPLE_COUNT = 100  # With fewer, a new head would be less accurate than the rules that it overrides.


def list_annotated_heads(notes: Iterable[Note]) -> frozenset[str]:
    """Return the heads whose layer occurs in `notes`. There, an omitted attribute has its default value."""
    names: set[str] = set()
    for note in notes:
        for span in note.entities or ():
            names.update(name for name, value in span.attributes.items() if value)
            if span.modifiers:
                names.add(_MODIFIER_HEAD)
    return frozenset(names & HEAD_CLASSES.keys())


def list_learnable_heads(notes: Iterable[Note]) -> frozenset[str]:
    """Return the heads with at least `_MIN_EXAMPLE_COUNT` entities of a non-default class in `notes`."""
    counts = Counter(
        name
        for note in notes
        for span in note.entities or ()
        for name in HEAD_CLASSES
        if (span.modifiers if name == _MODIFIER_HEAD else _get_class_index(span, name))
    )
    return frozenset(name for name, count in counts.items() if count >= _MIN_EXAMPLE_COUNT)


def encode_gold_targets(
    tokens: Tokens, spans: Sequence[Span], head_names: Sequence[str], annotated_heads: frozenset[str]
) -> AuxiliaryTargets:
    """Return one-hot targets for `head_names`, masking those that are not in `annotated_heads`."""
    targets = np.zeros((len(tokens), sum(len(HEAD_CLASSES[name]) for name in head_names)), np.float16)
    token_ranges = list(find_token_ranges(tokens, spans))
    for name, columns in compute_head_columns(head_names).items():
        if name not in annotated_heads:
            continue
        if name != _MODIFIER_HEAD:
            for span, (first, end) in zip(spans, token_ranges, strict=True):
                if (class_index := _get_class_index(span, name)) is not None:
                    targets[first:end, columns.start + class_index] = 1
        elif all(span.modifiers is not None for span in spans):
            tags = encode_gold_tags(tokens, _collect_modifier_spans(spans), MODIFIER_SPAN_TYPES)
            targets[np.arange(len(tokens)), columns.start + tags] = 1
    return targets


def build_soft_targets(
    logits: Float32Array, entity_probabilities: Float32Array, head_names: Sequence[str]
) -> AuxiliaryTargets:
    """Return a model's probabilities as targets. An attribute counts as far as its token is in an entity."""
    targets = np.empty(logits.shape, np.float16)
    for name, columns in compute_head_columns(head_names).items():
        weights = 1 if name == _MODIFIER_HEAD else entity_probabilities[:, None]
        targets[:, columns] = softmax(logits[:, columns], axis=1) * weights
    return targets


def compute_auxiliary_loss(logits: Tensor, targets: AuxiliaryTargets, head_names: Sequence[str]) -> Tensor:
    """Return the cross entropy, summed over tokens and heads."""
    if not head_names:
        return logits.new_zeros(())
    parts = torch.split(logits, [len(HEAD_CLASSES[name]) for name in head_names], dim=1)
    log_probabilities = torch.cat([part.log_softmax(dim=1) for part in parts], dim=1)
    return -(torch.from_numpy(targets).to(logits.device) * log_probabilities).sum()


def _get_class_index(span: Span, head_name: str) -> int | None:
    """Return the class of `span` in an attribute head, or None if its value is not one of the classes."""
    classes = HEAD_CLASSES[head_name]
    value = span.attributes.get(head_name, classes[0])
    if head_name == _STATUS_HEAD and span.attributes.get("allergen") == "true":
        value = "allergen"
    elif head_name == _STATUS_HEAD and value == "completed":
        value = classes[0]  # It follows from `affirmed`.
    return classes.index(value) if value in classes else None


def _collect_modifier_spans(spans: Sequence[Span]) -> list[Span]:
    modifiers: dict[ModifierSpan, None] = dict.fromkeys(
        modifier for span in spans for modifier in span.modifiers or ()
    )
    return [Span(each.start, each.end, each.type) for each in modifiers if each.type in MODIFIER_SPAN_TYPES]
