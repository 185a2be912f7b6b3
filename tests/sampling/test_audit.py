import json
from collections import Counter

import numpy as np
import pytest

from chartstream.sampling.audit import draw_audit_sample
from chartstream.sampling.selector import Budget
from chartstream_cli.main import main
from tests.coverage.factories import generate_notes, write_notes

STRATA = [("ward",)] * 70 + [("clinic",)] * 25 + [("lab",)] * 5
WORD_COUNTS = [10, 90] * 50


def test_each_stratum_gets_its_share():
    for seed in range(20):
        rows = draw_audit_sample(STRATA, WORD_COUNTS, Budget(20), seed)
        assert Counter(STRATA[row][0] for row in set(rows)) == {"ward": 14, "clinic": 5, "lab": 1}


@pytest.mark.parametrize("budget", [Budget(30), Budget(1500, "words")], ids=["notes", "words"])
def test_every_note_is_about_equally_likely(budget):
    samples = [draw_audit_sample(STRATA, WORD_COUNTS, budget, seed) for seed in range(1000)]
    frequencies = np.bincount(np.concatenate(samples)) / len(samples)
    assert frequencies == pytest.approx(frequencies.mean(), abs=0.06)
    assert frequencies[::2].mean() == pytest.approx(frequencies[1::2].mean(), abs=0.02)


def test_word_budget_is_not_exceeded():
    for seed in range(20):
        rows = draw_audit_sample(STRATA, WORD_COUNTS, Budget(500, "words"), seed)
        assert 0 < sum(WORD_COUNTS[row] for row in rows) <= 500


@pytest.mark.parametrize("count", [0, 3])
def test_pool_smaller_than_the_budget_is_fully_selected(count):
    assert sorted(draw_audit_sample(STRATA[:count], WORD_COUNTS[:count], Budget(30), 0)) == list(range(count))


def test_command_draws_30_notes_and_exports_no_suggestions(tmp_path, capsys):
    notes = generate_notes(["heart"], 40, source="cardiology") + generate_notes(["gut"], 20, source="gi")
    path, output_directory = write_notes(tmp_path / "notes.jsonl", notes), tmp_path / "audit"
    assert main(["sample", path, "--audit", "--format", "brat", "--out", str(output_directory)]) == 0
    sources = Counter(json.loads(line)["source"] for line in capsys.readouterr().out.splitlines())
    assert sources == {"cardiology": 20, "gi": 10}
    assert [len(each.read_text().splitlines()) for each in output_directory.glob("*.ann")] == [1] * 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--audit", "--queue"], "not a random sample"),
        (["notes.jsonl"], "--budget is required"),
        (["notes.jsonl", "--audit", "--unit", "words"], "--budget is required"),
    ],
    ids=["queue", "no budget", "no word budget"],
)
def test_invalid_options_are_rejected(capsys, options, message):
    assert main(["sample", *options]) == 2
    assert message in capsys.readouterr().err
