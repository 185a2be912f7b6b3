import pytest

from chartstream_cli.main import main
from tests.coverage.factories import generate_notes, write_notes


@pytest.fixture
def run_experiment(tmp_path, capsys):
    """Return a function that runs an experiment and returns its table rows, keyed by first cell."""

    def run(name, *options):
        files = [
            write_notes(tmp_path / f"{subject}.jsonl", generate_notes([subject], count, sentences=6))
            for subject, count in (("heart", 40), ("gut", 22), ("eye", 22))
        ]
        assert main(["experiment", name, *files, "--out", str(tmp_path / "out"), *options]) == 0
        assert (tmp_path / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        rows = [
            [cell.strip() for cell in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()
        ]
        return {row[0]: row[1:] for row in rows if row}

    return run


@pytest.mark.slow
def test_features_outperform_random_clusters(run_experiment):
    rows = run_experiment("features", "--k", "3", "--seeds", "1")
    assert float(rows["default"][0]) > 0.95 > 0.6 > float(rows["random"][0])
    assert float(rows["paper: medical unigrams"][0]) > 0.9


@pytest.mark.slow
def test_coverage_detects_withheld_subject(run_experiment):
    assert float(run_experiment("withheld-subject", "--seeds", "1")["Mean"][1]) > 0.95


@pytest.mark.slow
@pytest.mark.training
def test_left_out_source_has_lower_coverage_and_rerun_uses_cache(run_experiment, monkeypatch):
    pytest.importorskip("torch")
    options = ("--epochs", "1", "--words", "400")
    rows = run_experiment("leave-source-out", *options)
    assert all(float(rows[source][2]) > float(rows[source][3]) for source in ("heart", "gut", "eye"))
    monkeypatch.delattr("chartstream.experiments.taggers.tag_with_small_tagger")
    assert run_experiment("leave-source-out", *options) == rows


@pytest.mark.parametrize("name", ["leave-cluster-out", "within-cluster"])
@pytest.mark.slow
@pytest.mark.training
def test_cluster_experiments_report_every_cluster_and_silhouette(run_experiment, name):
    pytest.importorskip("torch")
    rows = run_experiment(name, "--k", "3", "--epochs", "1", "--words", "300")
    assert sorted(row[0] for row_name, row in rows.items() if row_name[0].isdigit()) == ["22", "22", "40"]
    assert "Silhouette" in rows


@pytest.mark.slow
@pytest.mark.training
def test_learning_curves_have_one_point_per_budget(run_experiment, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("chartstream.experiments.sampling._INITIAL_WORD_BUDGET", 30)
    rows = run_experiment("sampling", "--main-source", "heart", "--epochs", "1", "--words", "400")
    assert [row_name for row_name in rows if row_name.isdigit()] == ["50", "100", "200", "400"]


@pytest.mark.slow
@pytest.mark.training
def test_estimate_is_reported_for_the_held_out_clusters_of_each_tagger(run_experiment):
    pytest.importorskip("torch")
    rows = run_experiment("estimate-by-cluster", "--k", "6", "--epochs", "1", "--words", "300")
    errors = [float(rows[number][0]) for number in "123"]
    assert float(rows["Mean"][0]) == pytest.approx(sum(errors) / 3, abs=1e-3)


def test_estimate_is_reported_for_each_kind_and_for_site_calibration(tmp_path, capsys):
    calibration, report = (
        write_notes(
            tmp_path / f"{start_index}.jsonl",
            [
                note
                for subject in ("heart", "gut", "eye")
                for note in generate_notes([subject], 4, start_index=start_index, doc_type=subject)
            ],
        )
        for start_index in (0, 100)
    )
    options = ["--map", "*=diagnosis"]
    assert (
        main(["experiment", "estimate-by-kind", calibration, report, "--out", str(tmp_path), *options]) == 0
    )
    assert {"heart", "gut", "eye", "Kinds"} <= set(capsys.readouterr().out.split())
    command = ["experiment", "site-calibration", calibration, report, "--trials", "3", *options]
    assert main([*command, "--notes", "8"]) == 0
    assert "Interval holds" in capsys.readouterr().out
    assert main(command) == 2
    assert "at least 60" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("withheld-subject notes.jsonl --lexicon terms.tsv", "must be given together"),
        ("withheld-subject notes.jsonl --literature notes.jsonl", "must be given together"),
        ("leave-cluster-out notes.jsonl --k 2", "30 entities each"),
    ],
    ids=["lexicon alone", "literature alone", "too few entities"],
)
@pytest.mark.training
def test_experiment_rejects_invalid_options_or_insufficient_data(
    tmp_path, capsys, monkeypatch, options, message
):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    write_notes(tmp_path / "notes.jsonl", generate_notes(["heart", "gut"], 3, sentences=2))
    assert main(["experiment", *options.split(), "--out", "out"]) == 2
    assert message in capsys.readouterr().err
