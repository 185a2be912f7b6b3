import numpy as np
import pytest
import torch

from chartstream.records.notes import ModifierSpan, Note, Span
from chartstream.text.heads import HEAD_CLASSES, compute_head_columns
from chartstream.text.tokenizer import tokenize
from chartstream.training.auxiliary import (
    compute_auxiliary_loss,
    encode_gold_targets,
    list_annotated_heads,
    list_learnable_heads,
)

pytestmark = pytest.mark.training

TEXT = "Hold Lasix 40 mg; no fever"
DRUG = Span(5, 10, "medication", {"status": "held"}, (ModifierSpan("dose", 11, 16),))
SYMPTOM = Span(21, 26, "symptom", {"negation": "negated"}, (ModifierSpan("indication", 5, 10),))


def decode_targets(spans):
    """Return for each head the class of each token, or None where the token is masked."""
    annotated_heads = list_annotated_heads([Note(id="n", text=TEXT, entities=spans)])
    targets = encode_gold_targets(tokenize(TEXT), spans, tuple(HEAD_CLASSES), annotated_heads)
    return {
        name: [HEAD_CLASSES[name][row.argmax()] if row.any() else None for row in targets[:, columns]]
        for name, columns in compute_head_columns(HEAD_CLASSES).items()
    }


def test_gold_targets_cover_annotated_layers_only():
    assert decode_targets((DRUG, SYMPTOM)) == {
        "negation": [None, "found", None, None, None, None, "negated"],
        "experiencer": [None] * 7,
        "temporality": [None] * 7,
        "status": [None, "held", None, None, None, None, "none"],
        "modifier": ["O", "O", "B-dose", "I-dose", "O", "O", "O"],
    }


def test_note_with_unannotated_modifiers_is_masked():
    assert decode_targets((DRUG, Span(21, 26, "symptom")))["modifier"] == [None] * 7


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"status": "completed"}, "none"),
        ({"status": "active", "allergen": "true"}, "allergen"),
        ({"status": "site-specific"}, None),
    ],
    ids=["completed", "allergen", "unknown_value"],
)
def test_status_class(attributes, expected):
    assert decode_targets((Span(5, 10, "medication", attributes),))["status"][1] == expected


def test_head_needs_enough_non_default_examples():
    negated, held = (Note(id="n", text=TEXT, entities=(span,)) for span in (SYMPTOM, DRUG))
    assert list_learnable_heads([negated] * 100 + [held] * 99) == {"negation", "modifier"}


def test_masked_tokens_have_no_gradient():
    logits = torch.zeros(2, 5, requires_grad=True)
    targets = np.float16([[0, 1, 0, 0, 0], [0, 0, 0, 0, 0]])
    compute_auxiliary_loss(logits, targets, ("temporality", "experiencer")).backward()
    assert logits.grad.tolist() == [[0.5, -0.5, 0, 0, 0], [0] * 5]
