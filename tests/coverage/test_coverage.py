from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.bundles.builder import write_coverage_parts
from chartstream.bundles.bundle import load_bundle
from chartstream.bundles.manifest import BundleError, write_manifest
from chartstream.clustering.centroids import Centroids
from chartstream.coverage.builder import build_reference_note, fit_coverage
from chartstream.coverage.inverted_index import InvertedIndex
from chartstream.features.bags import build_word_bag
from chartstream.records.notes import Note
from chartstream.records.results import Coverage
from chartstream.text.tokenizer import tokenize
from tests.coverage.factories import SUBJECTS, generate_note, generate_notes
from tests.support import read_jsonl, require_public_data

NON_CLINICAL_TEXTS = Path(__file__).with_name("not_clinical.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def english_bundle():
    return load_bundle("en")


def build_bundle(directory, notes, language="en", **options):
    write_coverage_parts(directory, notes, language=language, **options)
    write_manifest(directory, name="test", language=language, labels=(), credits=(), scores={})
    return load_bundle(directory)


def score_text(bundle, text):
    return bundle.coverage.score_features(bundle.space.extract_features(tokenize(text)))


def compute_covered_fraction(bundle, notes):
    return np.mean([score_text(bundle, note.text).covered for note in notes])


@pytest.fixture(scope="module")
def heart_gut_bundle(tmp_path_factory):
    notes = generate_notes(["heart"], 60, source="cardiology") + generate_notes(
        ["gut"], 60, source="gi", doc_type="Visit"
    )
    return build_bundle(tmp_path_factory.mktemp("bundle"), notes, unlabelled=generate_notes(["eye"], 60))


def test_annotated_subjects_are_covered_and_unlabelled_subjects_are_not(heart_gut_bundle):
    assert (
        compute_covered_fraction(heart_gut_bundle, generate_notes(["heart", "gut"], 100, start_index=100))
        > 0.88
    )
    assert (
        compute_covered_fraction(heart_gut_bundle, generate_notes(["eye", "bone"], 50, start_index=100)) == 0
    )


@pytest.mark.parametrize("sentences", [5, 40], ids=["shorter", "longer"])
def test_annotated_subject_is_covered_at_other_lengths(heart_gut_bundle, sentences):
    assert (
        compute_covered_fraction(
            heart_gut_bundle, generate_notes(["heart"], 60, start_index=100, sentences=sentences)
        )
        > 0.85
    )


def test_annotated_notes_are_counted_by_source_type_and_cluster(heart_gut_bundle):
    annotated = heart_gut_bundle.coverage.annotated
    assert annotated.count_by_source() == {"cardiology": (60, 720), "gi": (60, 720)}
    assert annotated.count_by_doc_type() == {"Visit": (60, 720)}
    centroids = np.array(
        [
            heart_gut_bundle.space.extract_features(tokenize(SUBJECTS[name])).dense
            for name in ("gut", "eye", "heart")
        ]
    )
    indexes = Centroids.from_vectors(centroids, np.ones(3)).find_nearest_rows(annotated.vectors)
    assert [counts.notes for counts in annotated.count_by_cluster(indexes, 3)] == [60, 0, 60]


def test_fine_tuning_preserves_coverage_and_clusters_and_deduplicates_notes(heart_gut_bundle, tmp_path):
    added = generate_notes(["eye"], 60, source="eyes") + generate_notes(["heart"], 10, source="cardiology")
    tuned = build_bundle(tmp_path, added, base=heart_gut_bundle)
    assert (
        compute_covered_fraction(tuned, generate_notes(["heart", "gut", "eye"], 50, start_index=100)) > 0.88
    )
    assert compute_covered_fraction(tuned, generate_notes(["bone"], 20)) == 0
    assert len(tuned.coverage.annotated) == 180
    assert tuned.centroids.to_record() == heart_gut_bundle.centroids.to_record()


@pytest.mark.parametrize("language", ["en", "xx"], ids=["shipped vocabulary", "own vocabulary"])
@pytest.mark.parametrize("count", [1, 2, 6])
def test_coverage_fits_very_small_training_set(tmp_path, count, language):
    notes = generate_notes(["heart"], count)
    bundle = build_bundle(tmp_path, notes, language)
    assert compute_covered_fraction(bundle, notes) == 1
    assert not score_text(bundle, "El paciente refiere dolor de cabeza desde ayer.").covered


def test_bundle_stores_no_plaintext_words_from_site_notes(tmp_path):
    notes = [
        Note(id=str(index), text=f"seen with zebulon. {generate_note('gut', index).text}", entities=())
        for index in range(30)
    ]
    build_bundle(tmp_path, notes)
    stored = [array.tobytes() for path in tmp_path.rglob("*.npz") for array in np.load(path).values()]
    stored += [path.read_bytes() for path in tmp_path.rglob("*.json")]
    assert not any(b"zebulon" in content for content in stored)


@pytest.mark.parametrize(
    "text",
    [
        "Paciente de 54 años con dolor abdominal, fiebre y diarrea desde hace tres días. Niega vómitos.",
        "Der Patient klagt seit drei Tagen über Husten und Fieber. Kein Hinweis auf eine Pneumonie.",
        "患者三天前开始发热咳嗽。",
        "12345 67.8 !!!",
        "",
    ],
    ids=["Spanish", "German", "Chinese", "no words", "empty"],
)
def test_foreign_text_is_not_covered(english_bundle, text):
    assert score_text(english_bundle, text) == Coverage(pytest.approx(0, abs=0.1), covered=False)


def test_non_clinical_text_is_not_covered(heart_gut_bundle, english_bundle):
    assert not any(score_text(heart_gut_bundle, text).covered for text in NON_CLINICAL_TEXTS)
    assert not any(score_text(english_bundle, text).covered for text in NON_CLINICAL_TEXTS)


@pytest.mark.public_data
@pytest.mark.slow
def test_about_95_percent_of_unseen_real_notes_are_covered_at_all_lengths(english_bundle):
    texts = [note["text"] for note in read_jsonl(require_public_data("data/notes/mtsamples.jsonl.gz"))]
    Random(0).shuffle(texts)
    model = fit_coverage(
        (build_reference_note(Note(id="", text=text)) for text in texts[:400]), english_bundle.space, seed=0
    )
    unseen = sorted(texts[400:1000], key=len)
    covered = [
        model.score_features(english_bundle.space.extract_features(tokenize(text))).covered for text in unseen
    ]
    assert 0.92 < np.mean(covered) < 0.985
    assert all(part.mean() > 0.9 for part in np.array_split(covered, 3))


@given(st.lists(st.text("ab cd", max_size=30), min_size=1, max_size=8))
def test_inverted_index_round_trips_bags(english_bundle, texts):
    bags = [build_word_bag(tokenize(text)) for text in texts]
    restored = InvertedIndex.build(bags, english_bundle.space.vocabulary).to_bags()
    assert [list(map(list, bag)) for bag in restored] == [list(map(list, bag)) for bag in bags]


def test_unknown_bundle_error_lists_shipped_bundles():
    with pytest.raises(BundleError, match=r"neither a directory nor a shipped bundle \(en"):
        load_bundle("no-such-bundle")
