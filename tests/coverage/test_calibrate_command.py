import json
from pathlib import Path

import numpy as np
import pytest

from chartstream import load
from chartstream.bundles.builder import write_calibration
from chartstream.bundles.bundle import list_shipped_bundles, load_bundle
from chartstream.coverage.calibration import Calibration
from chartstream.evaluation.breakdown import evaluate
from chartstream.evaluation.label_map import LabelMap
from chartstream.records.notes import Note, Span
from chartstream_cli.main import main
from tests.coverage.factories import write_notes
from tests.support import read_jsonl

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "tests" / "golden" / "v1"


@pytest.fixture(scope="module")
def site_notes():
    """The example notes under other conventions: every third span of `en` starts one character later."""
    texts = [note["text"] for note in read_jsonl(ROOT / "examples" / "notes.jsonl")]
    notes = []
    for index, (text, result) in enumerate(zip(texts, load("en")(texts), strict=True)):
        spans = (
            Span(each.start + (number % 3 == 0 and len(each.text) > 1), each.end, each.label)
            for number, each in enumerate(result.entities)
        )
        notes.append(Note(id=str(index), text=text, entities=tuple(spans)))
    return notes


def average_estimates(results):
    weights = [len(result.entities) + 1 for result in results]
    return np.average([result.coverage.estimated_f1 for result in results], weights=weights)


def test_calibrated_bundle_estimates_the_site_f1_and_tags_the_same(site_notes, tmp_path, capsys):
    gold, held_out = write_notes(tmp_path / "gold.jsonl", site_notes[::2]), site_notes[1::2]
    assert main(["calibrate", gold, "--out", str(tmp_path / "site"), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    f1 = report["measurement"]["f1"]
    assert f1["low"] < f1["value"] < f1["high"] < report["estimated_before"]["f1"]

    original, calibrated = load("en"), load(tmp_path / "site")
    before, after = original(held_out), calibrated(held_out)
    assert average_estimates(calibrated(site_notes[::2])) == pytest.approx(f1["value"], abs=0.01)
    held_out_f1 = evaluate(held_out, after).exact.f1
    assert abs(average_estimates(after) - held_out_f1) < abs(average_estimates(before) - held_out_f1) / 3
    assert evaluate(held_out, before) == evaluate(held_out, after)
    assert [each.coverage.score for each in before] == [each.coverage.score for each in after]
    calibration = calibrated.bundle.calibration
    assert (calibration.is_from_site, calibration.measurement.note_count) == (True, len(site_notes[::2]))
    assert calibration.target_f1 == original.bundle.calibration.target_f1
    assert report["model"] == calibrated.bundle.manifest.model != original.bundle.manifest.model


def test_released_bundle_has_the_default_and_is_calibrated_in_place(site_notes, tmp_path, capsys):
    directory = (GOLDEN / "bundle").copy(tmp_path / "bundle")
    assert load_bundle(directory).calibration.origin == "default"
    command = ["calibrate", "--model", str(directory), "--out", str(directory), "--reference"]
    assert main([*command, str(GOLDEN / "annotated.jsonl")]) == 2
    assert "not trained on" in capsys.readouterr().err

    gold = [
        Note(id="n", text=f"Addendum zebra. {note.text}", entities=(Span(0, 8, "symptom"),))
        for note in site_notes
    ]
    assert main([*command, write_notes(tmp_path / "gold.jsonl", gold), "--target-f1", "0.9"]) == 0
    assert "90% interval" in capsys.readouterr().out
    calibration = load_bundle(directory).calibration
    assert (calibration.origin, calibration.is_from_site, calibration.target_f1) == ("reference", False, 0.9)


def test_repeated_notes_count_once(site_notes, tmp_path, capsys):
    gold = write_notes(tmp_path / "gold.jsonl", site_notes[:2] * 20)
    assert main(["calibrate", gold, "--out", str(tmp_path / "site")]) == 2
    assert "found 2" in capsys.readouterr().err
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize("name", list_shipped_bundles())
def test_shipped_bundle_has_a_reference_calibration(name):
    """Fails after `train` replaces a tagger, until it is calibrated as in docs/coverage.md."""
    calibration = load_bundle(name).calibration
    assert (calibration.origin, calibration.is_from_site) == ("reference", False)
    assert calibration.target_f1 == pytest.approx(calibration.measurement.f1.value - 0.05, abs=1e-3)


def test_training_calibrates_on_the_labels_that_each_source_uses(site_notes, tmp_path):
    directory = load_bundle("en").directory.copy(tmp_path / "bundle")
    held_out = LabelMap(only=frozenset({"medication"})).map_notes(site_notes)
    write_calibration(directory, held_out)
    calibration = Calibration.load(directory)
    assert calibration.origin == "training"
    assert calibration.measurement.f1.value == pytest.approx(
        evaluate(held_out, load("en")(held_out)).exact.f1, abs=0.02
    )
