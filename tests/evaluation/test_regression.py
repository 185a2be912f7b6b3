import pytest
from msgspec.structs import replace

import chartstream
from chartstream.evaluation.regression import compare_results
from chartstream.records.notes import Note, Span

TEXTS = {"clinic": "Denies fever and cough. Takes aspirin.", "theatre": "Colonoscopy showed polyps."}


def ignore_source(pipeline, source):
    """Wrap `pipeline` so that it finds no entities in one source's notes."""
    return lambda notes: [
        replace(each, entities=()) if each.source == source else each for each in pipeline(notes)
    ]


@pytest.fixture(scope="module")
def pipeline():
    return chartstream.load()


def build_gold_notes(pipeline, **counts):
    notes = [
        Note(id="1", source=name, text=TEXTS[name]) for name, count in counts.items() for _ in range(count)
    ]
    return [
        replace(note, entities=tuple(Span(each.start, each.end, each.label) for each in result.entities))
        for note, result in zip(notes, pipeline(notes), strict=True)
    ]


def find_regressed_groups(running, candidate, notes):
    return {
        row.group.split()[0]
        for row in compare_results(notes, running(notes), candidate(notes), tolerance=0.005)
        if row.regressed
    }


@pytest.mark.slow
def test_equal_or_better_bundle_does_not_regress(pipeline):
    notes = build_gold_notes(pipeline, clinic=20, theatre=20)
    assert find_regressed_groups(pipeline, pipeline, notes) == set()
    assert find_regressed_groups(ignore_source(pipeline, "clinic"), pipeline, notes) == set()


@pytest.mark.slow
def test_cluster_regression_is_detected_despite_overall_gain(pipeline):
    running, candidate = ignore_source(pipeline, "clinic"), ignore_source(pipeline, "theatre")
    assert find_regressed_groups(running, candidate, build_gold_notes(pipeline, clinic=60, theatre=20)) == {
        "source",
        "cluster",
    }


def test_small_group_counts_only_toward_overall_score(pipeline):
    assert find_regressed_groups(
        pipeline, ignore_source(pipeline, "theatre"), build_gold_notes(pipeline, clinic=20, theatre=2)
    ) == {"all"}
