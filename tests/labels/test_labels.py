import gzip
from itertools import pairwise

import pytest

from chartstream.annotation.reading import read_annotated
from chartstream.core.errors import ChartstreamError
from labels.join import SPLITS, write_splits
from tests.support import require_public_data

pytestmark = pytest.mark.public_data


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("labels")
    write_splits(require_public_data("data"), output_directory)
    return {split: read_annotated([output_directory / f"{split}.jsonl"]) for split in SPLITS}


def test_no_note_is_in_two_splits(splits):
    keys = [note.key for split in SPLITS if split != "blind-second-pass" for note in splits[split]]
    assert len(keys) == len(set(keys))


@pytest.mark.parametrize("split", SPLITS)
def test_spans_are_trimmed_disjoint_and_of_the_four_classes(splits, split):
    for note in splits[split]:
        assert all(first.end <= second.start for first, second in pairwise(note.entities))
        mentions = [note.text[span.start : span.end] for span in note.entities]
        assert all(mention and mention == mention.strip() for mention in mentions)
        for span in note.entities:
            assert all(each.end <= span.start or span.end <= each.start for each in span.modifiers)
    labels = {span.label for note in splits[split] for span in note.entities}
    assert labels == {"diagnosis", "symptom", "procedure", "medication"}


def test_another_copy_of_a_corpus_is_refused(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/aci_bench.jsonl.gz").write_bytes(gzip.compress(b'{"id": "D2N003", "text": "Other."}'))
    with pytest.raises(ChartstreamError, match="not the one labelled"):
        write_splits(tmp_path, tmp_path / "out")
