"""Hostile notes must cost linear time. Each test bounds the growth of CPU time, not a duration."""

import time

import pytest

from chartstream.assertion.terms import TermCorrector
from chartstream.records.notes import Span
from tests.assertion.case_format import apply_rules, load_rules

# Each is a prefix, a repeated part and a suffix.
HOSTILE_NOTES = [
    *(("Allergies: none, x", unit, "") for unit in ("\r\n", " ", "\n ", "\t")),
    *(("Denies:\n", unit, "!") for unit in ("\n", " ", "- fever\n", "a", "Denies:\n", "- Denies:\n ")),
    *(("fever", unit, "") for unit in ("?", "_", ":", " ", "[ ] ", ": No ", " fever?", "\n No", ", -fever")),
    *(("<br>", unit, "") for unit in ("<", "<a b=", "<s>", "<td>x", "<!", "&", "&nbsp;")),
    *(("a ", unit, "") for unit in ("\\", "[**", "___ ", "a-\n", "Page 1\n", "\f", "A  ", "\n\na,", "Dr. A")),
    *(("Problem | Status\nfever", unit, "") for unit in ("|", " fever |", "-", "\nfever | No")),
    ("Yes No\n", "fever [x] ", ""),
    ("Resolved Problems:", "\n", ""),
]
SMALL_LENGTH, GROWTH_FACTOR = 2_000, 12


@pytest.fixture(scope="module")
def components():
    detector, classifier = load_rules("en")
    return detector, TermCorrector("en"), classifier


def measure_cpu_seconds(components, prefix, unit, suffix, length):
    text = prefix + unit * (length // len(unit)) + suffix + " fever"
    spans = [
        Span(start, start + 5, "symptom") for start in range(len(text)) if text.startswith("fever", start)
    ]
    start = time.process_time()
    apply_rules(components, text, spans)
    return time.process_time() - start


@pytest.mark.slow
@pytest.mark.parametrize("note", HOSTILE_NOTES, ids=repr)
def test_time_grows_linearly(components, note):
    small = min(measure_cpu_seconds(components, *note, SMALL_LENGTH) for _ in range(2))
    large = min(measure_cpu_seconds(components, *note, SMALL_LENGTH * GROWTH_FACTOR) for _ in range(2))
    assert large < 3 * GROWTH_FACTOR * small  # Quadratic growth would be 144 times.
