import numpy as np
import pytest

from chartstream.assertion.merge import MARGIN_BY_CLASS
from chartstream.text.heads import HEAD_CLASSES
from tests.assertion.case_format import apply_rules, load_rules, parse_case

CERTAIN = 50.0


class FixedHead:
    """Gives every token `logit` for one class of one head, and 0 for the others."""

    def __init__(self, head, value, logit):
        self.head, self.row = head, [logit * (each == value) for each in HEAD_CLASSES[head]]

    def process_batch(self, documents):
        for document in documents:
            document.head_scores = {self.head: np.tile(np.float32(self.row), (len(document.tokens), 1))}


def classify_entity(markup, head, site_rules=None):
    case = parse_case(markup)
    return apply_rules([head, *load_rules("en", site_rules)], case.text, case.entities).entities[0]


@pytest.mark.parametrize(
    ("markup", "logit", "expected"),
    [
        pytest.param(
            "Has «gout».", MARGIN_BY_CLASS["possible"] - 0.1, ("found", None), id="below the margin"
        ),
        pytest.param("Has «gout».", MARGIN_BY_CLASS["possible"] + 0.1, ("possible", None), id="above it"),
        pytest.param(
            "No «gout».", MARGIN_BY_CLASS["possible"] + 0.1, ("negated", "No"), id="a cue needs more"
        ),
        pytest.param("No «gout».", CERTAIN, ("possible", None), id="an overridden cue explains nothing"),
        pytest.param("Likely «gout».", CERTAIN, ("possible", "Likely"), id="agreement keeps the cue"),
        pytest.param("[ ] «Gout»", CERTAIN, ("unmarked", "[ ]"), id="a check box is final"),
        pytest.param(
            "Problem\\tStatus\\n«Gout»\\tResolved", CERTAIN, ("negated", "Resolved"), id="so is a cell"
        ),
    ],
)
def test_head_overrides_rules_by_a_margin(markup, logit, expected):
    entity = classify_entity(markup, FixedHead("negation", "possible", logit))
    assert (entity.negation, entity.cue) == expected


@pytest.mark.parametrize(("mention_count", "expected"), [(1, "found"), (10, "hypothetical")])
def test_neighbors_support_a_weak_hypothetical(mention_count, expected):
    head = FixedHead("negation", "hypothetical", MARGIN_BY_CLASS["hypothetical"] - 0.5)
    assert classify_entity("«Gout». " * mention_count, head).negation == expected


@pytest.mark.parametrize(("markup", "expected"), [("Zilch «gout».", "negated"), ("Sans «gout».", "found")])
def test_site_cues_are_final(tmp_path, markup, expected):
    (tmp_path / "cues.txt").write_text("[negated before]\nzilch\n[ignore]\nsans")
    assert classify_entity(markup, FixedHead("negation", "possible", CERTAIN), tmp_path).negation == expected


@pytest.mark.parametrize(
    ("markup", "value", "expected"),
    [
        ("«Lasix|m»", "stopped", ("stopped", "historic", True, None)),
        ("«Lasix|m»", "allergen", (None, "recent", False, True)),
        ("«Lasix|m»", "planned", (None, "recent", True, None)),
        ("«MRI|p»", "planned", ("planned", "recent", False, None)),
        ("«MRI|p»", "stopped", ("completed", "recent", True, None)),
        ("«Gout|d»", "allergen", (None, "recent", True, None)),
        ("No «Lasix|m»", "active", (None, "recent", False, None)),
    ],
)
def test_status_fits_the_label_and_decides_affirmed(markup, value, expected):
    entity = classify_entity(markup, FixedHead("status", value, CERTAIN))
    assert (entity.status, entity.temporality, entity.affirmed, entity.allergen) == expected


@pytest.mark.parametrize("text", [" ", "a "])
def test_span_without_tokens_is_classified(text):
    case = parse_case(text + "« »")
    rules = [FixedHead("negation", "found", 1.0), *load_rules("en")]
    assert apply_rules(rules, case.text, case.entities).entities[0].affirmed
