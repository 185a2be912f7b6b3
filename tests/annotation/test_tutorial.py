"""Run the tutorial's commands as the page gives them, against a Kafka broker."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path
from statistics import fmean

import pytest

from chartstream.annotation.reading import read_annotated
from chartstream.evaluation.breakdown import evaluate
from chartstream.kafka.topics import Topic
from chartstream.pipeline.pipeline import load
from chartstream_cli.main import main
from tests.stack import Stack, generate_unique_name, wait_until
from tests.support import ROOT, read_jsonl

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
STEPS = dict(re.findall(r"^## (\d)\..*?```sh\n(.*?)```", TUTORIAL, re.MULTILINE | re.DOTALL))
SCRIPT = ROOT / "examples/tutorial.py"
OUTPUT_DIRECTORY = Path("build/tutorial")
MIN_NEW_SOURCE_GAIN = 0.02
MAX_OLD_SOURCE_LOSS = 0.01


@pytest.fixture
def running_stack(kafka, tmp_path, monkeypatch):
    """Services with their own topics and settings in `os.environ`. One partition fixes the order of notes."""
    stack = Stack(tmp_path, broker=kafka, topic_prefix=f"{generate_unique_name()}.", partitions=1)
    with stack.run_services():
        for name, value in stack.environment.items():
            monkeypatch.setenv(name, value)
        yield stack


@pytest.fixture
def run_step(tmp_path, monkeypatch, capsys):
    """Return a function that runs a step's commands in this process, and returns their standard output."""
    monkeypatch.chdir(tmp_path)

    def run_commands(number):
        for program, *arguments in map(shlex.split, STEPS[str(number)].splitlines()):
            if program == "python":
                monkeypatch.setattr(sys, "argv", arguments)
                runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
            else:
                assert program == "chartstream"
                assert main(arguments) == 0, capsys.readouterr()
        return capsys.readouterr().out

    return run_commands


def read_sentences(file_name, source):
    notes = (note for note in read_jsonl(OUTPUT_DIRECTORY / file_name) if note["source"] == source)
    return {sentence for note in notes for sentence in note["text"].removesuffix(".").split(". ")}


def test_gold_notes_share_no_sentence_with_training_notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(SCRIPT))["prepare_inputs"](OUTPUT_DIRECTORY)
    training, gold = (read_sentences(name, "veterinary") for name in ("new.jsonl", "gold.jsonl"))
    assert min(len(training), len(gold)) > 100
    assert not training & gold
    assert not any("|" in sentence for sentence in training | gold), "unparsed entity markup"


@pytest.mark.kafka
@pytest.mark.slow
@pytest.mark.training
def test_tutorial_detects_drift_and_improves_model(running_stack, run_step, capsys):
    def wait_for_monitor(*feeds):
        note_count = sum(len(read_jsonl(OUTPUT_DIRECTORY / f"{feed}.jsonl")) for feed in feeds)
        wait_until(
            lambda: running_stack.get_metric("chartstream_notes_total") == note_count,
            f"the monitor to count {note_count} notes",
        )

    run_step(1)
    wait_for_monitor("old")
    assert running_stack.read_records(Topic.DRIFT) == []

    run_step(2)
    wait_for_monitor("old", "new")
    running_stack.read_records(
        Topic.DRIFT, until=lambda events: any("veterinary" in event["sources"] for event in events)
    )

    assert len([json.loads(line) for line in run_step(3).splitlines()]) == 50
    for number in (4, 5, 6, 7, 8):
        run_step(number)

    gold, site = read_annotated([OUTPUT_DIRECTORY / "gold.jsonl"]), load(OUTPUT_DIRECTORY / "calibrated")
    later_ids = {note["id"] for note in read_jsonl(OUTPUT_DIRECTORY / "later.jsonl")}
    streamed = running_stack.read_records(
        Topic.ENTITIES,
        keep=lambda result: result["id"] in later_ids,
        until=lambda results: len(results) >= len(later_ids),
    )
    assert {result["model"] for result in streamed} == {site.bundle.manifest.model}

    before, after = (compute_figures(gold, pipeline) for pipeline in (load("en"), site))
    with capsys.disabled():
        print("", *(f"| {name} | {before[name]:.3f} | {after[name]:.3f} |" for name in before), sep="\n")
    assert after["F1, new source"] - before["F1, new source"] >= MIN_NEW_SOURCE_GAIN
    assert before["F1, old source"] - after["F1, old source"] <= MAX_OLD_SOURCE_LOSS
    assert after["Mean similarity score, new source"] > before["Mean similarity score, new source"]
    assert compute_estimate_error(after) < compute_estimate_error(before)


def compute_figures(gold, pipeline):
    results = pipeline(gold)
    scores = evaluate(gold, results).by_source
    new_results = [result for result in results if result.source == "veterinary"]
    coverages = [result.coverage for result in new_results]
    weights = [len(result.entities) + 1 for result in new_results]
    return {
        "F1, new source": scores["veterinary"].exact.f1,
        "F1, old source": scores["hospital"].exact.f1,
        "Estimated F1, new source": fmean([coverage.estimated_f1 for coverage in coverages], weights),
        "Mean similarity score, new source": fmean(coverage.score for coverage in coverages),
    }


def compute_estimate_error(figures):
    return abs(figures["Estimated F1, new source"] - figures["F1, new source"])
