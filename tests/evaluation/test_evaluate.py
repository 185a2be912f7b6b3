import json

import pytest

from chartstream.evaluation.breakdown import evaluate
from chartstream.pipeline.pipeline import load
from chartstream.records.notes import Note, Span
from chartstream.records.results import Cluster, Entity, Result
from chartstream_cli.main import main

TEXT = "She has asthma and takes aspirin."


def build_result(cluster, *entities):
    return Result(
        id="n",
        source="s",
        revision=0,
        status="active",
        model="m",
        cluster=Cluster(cluster, 0),
        entities=entities,
    )


def test_scores_are_split_by_source_and_cluster_and_cover_only_gold_labels():
    gold = [Note(id="n", text=TEXT, source=source, entities=(Span(8, 14, "diagnosis"),)) for source in "ab"]
    results = [
        build_result(4, Entity(8, 14, "asthma", "diagnosis"), Entity(25, 32, "aspirin", "medication")),
        build_result(2),
    ]
    evaluation = evaluate(gold, results)
    assert (evaluation.exact.precision, evaluation.exact.recall) == (1, 0.5)
    assert {name: each.exact.f1 for name, each in evaluation.by_source.items()} == {"a": 1, "b": 0}
    assert {name: each.exact.f1 for name, each in evaluation.by_cluster.items()} == {2: 0, 4: 1}
    assert evaluate(gold, results, clusters=[7, 7]).by_cluster[7].notes == 2


@pytest.fixture
def gold(tmp_path):
    """A gold file: the model's entities with uppercased labels, and one span with an unknown label."""
    [tagged] = load()([TEXT])
    entities = [
        {"start": each.start, "end": each.end, "label": each.label.upper()} for each in tagged.entities
    ]
    path = tmp_path / "gold.jsonl"
    path.write_text(
        json.dumps({"id": "n", "text": TEXT, "entities": [*entities, {"start": 0, "end": 3, "label": "SEX"}]})
    )
    return str(path)


@pytest.mark.parametrize(
    ("options", "recall"), [([], 2 / 3), (["--labels", "diagnosis,medication"], 1)], ids=["all", "chosen"]
)
def test_corpus_is_scored_with_mapped_labels(gold, capsys, options, recall):
    assert (
        main(["evaluate", gold, "--json", "--map", "DIAGNOSIS=diagnosis,MEDICATION=medication", *options])
        == 0
    )
    exact = json.loads(capsys.readouterr().out)["exact"]
    assert (exact["precision"], exact["recall"]) == (1, recall)


def test_tables_are_by_label_source_and_cluster(gold, capsys):
    assert main(["evaluate", gold, "--map", "*=diagnosis"]) == 0
    assert [table.split()[1] for table in capsys.readouterr().out.split("\n\n")[1:-1]] == [
        "label",
        "source",
        "cluster",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param([], "share no label", id="unmapped"),
        pytest.param(["--map", "DIAGNOSES=diagnosis"], "no annotation has the label DIAGNOSES", id="map"),
        pytest.param(["--labels", "drug"], "has the label drug", id="labels"),
    ],
)
def test_unmatched_labels_are_rejected(gold, capsys, options, message):
    assert main(["evaluate", gold, *options]) == 2
    assert message in capsys.readouterr().err
