import json

import pytest

from chartstream.bundles.bundle import load_bundle
from chartstream.experiments.features import compute_purity
from chartstream.text.tokenizer import tokenize
from chartstream_cli.main import main
from tests.coverage.factories import SUBJECTS, generate_notes, get_subject, write_notes
from tests.support import read_jsonl, require_public_data

NOTES = generate_notes(SUBJECTS, 25)


@pytest.fixture
def run_cluster(tmp_path, capsys):
    def run_command(*options, notes=NOTES):
        path = write_notes(tmp_path / "notes.jsonl", notes)
        assert main(["cluster", path, *map(str, options)]) == 0
        return {line["id"]: line["cluster"] for line in map(json.loads, capsys.readouterr().out.splitlines())}

    return run_command


def has_pure_clusters(clusters):
    return compute_purity(list(map(get_subject, clusters)), list(clusters.values())) == 1


@pytest.mark.parametrize(
    "options",
    [
        "--k 4",
        "--k 4 --online",
        "--k auto",
        "--k 4 --features unigrams",
        "--k 4 --features embeddings",
        "--k 4 --features words=2,bigrams=0.2,trigrams=0.1,headings",
        "--k 4 --features words,embeddings,bigrams --learn-weights",
    ],
    ids=str,
)
@pytest.mark.slow
def test_each_subject_forms_one_cluster(run_cluster, options):
    clusters = run_cluster(*options.split())
    assert list(clusters) == [note.id for note in NOTES]
    assert set(clusters.values()) == {0, 1, 2, 3}
    assert has_pure_clusters(clusters)


def test_concepts_block_merges_synonyms_and_filters_by_class(run_cluster, tmp_path):
    codes = {"heart": "disease\tA", "gut": "disease\tA", "eye": "disease\tB", "bone": "anatomy\tA"}
    rows = [f"{word}\t{codes[name]}\n" for name, words in SUBJECTS.items() for word in words.split()]
    (tmp_path / "terms.tsv").write_text("term\tclass\tid\n" + "".join(rows))
    clusters = run_cluster(
        "--k", 3, "--features", "concepts", "--lexicon", tmp_path / "terms.tsv", "--classes", "disease"
    )
    assert clusters["heart-0"] == clusters["gut-0"]
    assert len({clusters["heart-0"], clusters["eye-0"], clusters["bone-0"]}) == 3


@pytest.mark.parametrize("options", ["--k 30", "--k auto", "--k 30 --online --learn-weights"], ids=str)
@pytest.mark.parametrize("notes", [NOTES[:1], NOTES[:3]], ids=["one", "three"])
def test_fewer_notes_than_clusters(run_cluster, notes, options):
    assert len(run_cluster(*options.split(), notes=notes)) == len(notes)


@pytest.mark.slow
def test_clustering_is_deterministic_for_a_seed(run_cluster):
    assert run_cluster("--k", 5, "--seed", 1) == run_cluster("--k", 5, "--seed", 1)


def test_report_lists_terms_sources_and_duplicate_doc_types(run_cluster, tmp_path):
    notes = generate_notes(["gut"], 20, source="a|b", doc_type="GI clinic") + generate_notes(
        ["eye"], 20, doc_type="Eyes"
    )
    notes += generate_notes(["gut"], 20, start_index=20, source="epic", doc_type="Digestive visit")
    run_cluster("--k", 2, "--report", tmp_path / "report.md", notes=notes)
    clusters, sources, _, duplicates = (tmp_path / "report.md").read_text().replace(" ", "").split("#")[1:]
    assert len(set(SUBJECTS["gut"].split()) & set(clusters.splitlines()[4].split("|")[3].split(","))) >= 5
    assert r"|a\|b|20|0|" in sources
    assert "|Digestivevisit|GIclinic|" in duplicates
    assert "Eyes" not in duplicates


@pytest.mark.slow
def test_refitted_bundle_assigns_new_clusters_and_preserves_coverage_and_ids(run_cluster, tmp_path):
    first_clusters = run_cluster(
        "--k", 4, "--features", "words,embeddings,bigrams=0.3", "--out", tmp_path / "site"
    )
    english_bundle, site_bundle = load_bundle("en"), load_bundle(tmp_path / "site")
    for note in NOTES[:8]:
        features = site_bundle.space.extract_features(tokenize(note.text))
        assert site_bundle.centroids.find_nearest_id(features.dense) == first_clusters[note.id]
        assert site_bundle.coverage.score_features(features) == english_bundle.coverage.score_features(
            features
        )
    assert site_bundle.tagger.tag_tokens(tokenize("No fever.")) == english_bundle.tagger.tag_tokens(
        tokenize("No fever.")
    )

    subset_notes = generate_notes(["bone", "gut"], 30) + generate_notes(["eye"], 50)
    second_clusters = run_cluster(
        "--k",
        3,
        "--model",
        site_bundle.directory,
        "--out",
        site_bundle.directory,
        "--seed",
        5,
        notes=subset_notes,
    )
    assert all(second_clusters[name] == first_clusters[name] for name in ("bone-0", "gut-0", "eye-0"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--features concepts", "--features require each other"),
        ("--features headings --out new", "--out requires words"),
        ("--out .", "not a bundle"),
        ("--report notes.jsonl", "is one of the inputs"),
    ],
    ids=["no lexicon", "no words", "non-empty directory", "report on an input"],
)
def test_invalid_options_fail_before_fitting(tmp_path, capsys, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    assert main(["cluster", write_notes(tmp_path / "notes.jsonl", NOTES), *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.public_data
@pytest.mark.slow
def test_real_notes_cluster_by_specialty(capsys):
    path = require_public_data("data/notes/mtsamples.jsonl.gz")
    assert main(["cluster", str(path), "--k", "30"]) == 0
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    pairs = zip(read_jsonl(path), lines, strict=True)
    known = [(note["subject"], line["cluster"]) for note, line in pairs if note.get("subject")]
    assert compute_purity(*zip(*known, strict=True)) > 0.76
