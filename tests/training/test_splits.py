import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note, Span
from chartstream.training.config import Corpus, Recipe
from chartstream.training.splits import read_splits
from tests.annotation.notes import save_notes

pytestmark = pytest.mark.training


def create_notes(numbers, label="symptom", patient_count=None):
    return [
        Note(
            id=f"{label}-{number}",
            text=f"Fever for {number} days, which began at home and did not improve with rest.",
            patient_id=patient_count and str(number % patient_count),
            entities=(Span(0, 5, label),),
        )
        for number in numbers
    ]


def split_notes(directory, train, dev=()):
    save_notes(directory / "train.jsonl", train)
    save_notes(directory / "dev.jsonl", dev)
    dev_corpora = (Corpus((directory / "dev.jsonl",)),) if dev else ()
    return read_splits(Recipe(train=(Corpus((directory / "train.jsonl",)),), dev=dev_corpora))


def test_a_tenth_is_held_out_with_whole_patients(tmp_path):
    _, annotated, dev = split_notes(tmp_path, create_notes(range(60), patient_count=20))
    assert (len(annotated), len(dev)) == (54, 6)
    assert {note.patient_id for note in annotated}.isdisjoint(note.patient_id for note in dev)


def test_copies_of_held_out_notes_are_not_trained_on(tmp_path):
    _, annotated, dev = split_notes(tmp_path, create_notes([*range(20), *range(20)]))
    assert {note.text for note in annotated}.isdisjoint(note.text for note in dev)


def test_only_example_of_a_label_stays_in_training(tmp_path):
    notes = [note for number in range(9) for note in create_notes([number], label=f"rare{number}")]
    _, _, dev = split_notes(tmp_path, notes + create_notes([20, 21]))
    assert [span.label for note in dev for span in note.entities] == ["symptom"]


def test_single_note_cannot_be_split(tmp_path):
    with pytest.raises(ChartstreamError, match="pass --dev"):
        split_notes(tmp_path, create_notes([1]))


def test_overlap_under_another_id_is_refused(tmp_path):
    with pytest.raises(ChartstreamError, match="1 of the 20 development notes overlap"):
        split_notes(tmp_path, create_notes(range(10)), create_notes(range(9, 29), label="sign"))


def test_rare_duplicate_is_skipped(tmp_path, caplog):
    assert len(split_notes(tmp_path, create_notes(range(10)), create_notes(range(9, 209))).dev) == 199
    assert "also training notes: 1" in caplog.text
