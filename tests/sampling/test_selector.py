from collections import Counter
from copy import replace
from pathlib import Path
from random import Random

import pytest

from chartstream.bundles.bundle import load_bundle
from chartstream.pipeline.sampling import Budget, select_notes
from chartstream.records.notes import Note
from chartstream.sampling.pool import sample_active_notes
from chartstream.sampling.priority import compute_priority
from tests.coverage.factories import SUBJECTS, generate_note, generate_notes, get_subject
from tests.support import read_jsonl


@pytest.fixture(scope="module")
def select():
    bundle = load_bundle("en")
    return lambda notes, *budget: select_notes(notes, bundle, Budget(*budget))


def test_selection_includes_minority_subjects(select):
    pool = generate_notes(["heart"], 200, sentences=25) + generate_notes(
        ["gut", "eye", "bone"], 12, sentences=25
    )
    selections = select(pool, 30)
    assert len({selection.note.id for selection in selections}) == 30
    subjects = Counter(get_subject(selection.note.id) for selection in selections)
    assert subjects.keys() == SUBJECTS.keys()
    assert subjects.most_common(1)[0][0] == "heart"
    assert all(f"cluster {selection.cluster}" in selection.reason for selection in selections)


def test_word_budget_is_nearly_exhausted_and_not_exceeded(select):
    assert (
        440
        < sum(selection.word_count for selection in select(generate_notes(SUBJECTS, 15), 500, "words"))
        <= 500
    )


def test_near_duplicates_and_non_clinical_notes_are_skipped(select):
    original = generate_note("gut", 0)
    copies = [replace(original, id=f"gut-copy{day}", text=f"Day {day}. {original.text}") for day in range(20)]
    calls = [
        Note(id=f"call-{index}", text=f"Called on day {index} to move the meeting. Left word.")
        for index in range(20)
    ]
    selections = select([*copies, *calls, generate_note("eye", 0)], 10)
    assert sorted(get_subject(selection.note.id) for selection in selections) == ["eye", "gut"]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_pool_smaller_than_budget_is_fully_selected(select, count):
    assert len(select(generate_notes(["gut"], count), 5)) == count


def test_pool_is_bounded_and_contains_only_newest_active_revisions():
    originals = [Note(id=str(index), text="old", revision=1) for index in range(300)]
    edits = [replace(note, text="new", revision=2) for note in originals]
    retractions = [replace(note, status="retracted", revision=3) for note in originals[::2]]
    pool = sample_active_notes([*retractions, *edits, *originals], 40, seed=0)
    assert 10 < len(pool) <= 40
    assert {(note.text, int(note.id) % 2) for note in pool} == {("new", 1)}


def test_budget_goes_to_the_notes_with_the_most_expected_errors(select):
    random = Random(0)
    normal_sentences = [
        "The lungs are clear.",
        "No pleural effusion or pneumothorax.",
        "Heart size is normal.",
        "No focal consolidation.",
        "The mediastinal contours are unremarkable.",
        "No acute osseous abnormality.",
        "No pulmonary edema.",
        "The trachea is midline.",
        "No free air under the diaphragm.",
    ]
    normal_films = [
        Note(id=f"normal-{index}", text=f"CHEST, TWO VIEWS. {' '.join(random.sample(normal_sentences, 5))}")
        for index in range(20)
    ]
    examples = read_jsonl(Path(__file__).parents[2] / "examples" / "notes.jsonl")
    selections = select([*normal_films, *(Note(id=each["id"], text=each["text"]) for each in examples)], 15)
    assert sum(selection.note.id.startswith("normal") for selection in selections) <= 1
    assert all(f"{selection.estimated_f1:.2f}" in selection.reason for selection in selections)


def test_priority_rises_with_expected_errors_and_traffic():
    priority = compute_priority(0.1, 0.8, 20, 200)
    assert compute_priority(0.1, 0.6, 20, 200) == pytest.approx(2 * priority)
    assert compute_priority(0.4, 0.8, 20, 200) == pytest.approx(2 * priority)
    assert compute_priority(0.1, 0.8, 20, 200, selected_count=1) == pytest.approx(priority / 2)
    assert compute_priority(0.1, 0.5, 2, 200) < priority
