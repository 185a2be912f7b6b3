import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.brown import BrownClusters
from chartstream.embeddings.files import write_lines
from chartstream.embeddings.vectors import WordVectors

VECTORS = WordVectors(["0", "μg", "%s"], np.array([[1, -2.5], [3e-7, 0], [4, 5]], np.float32))


def assert_expected_vectors(vectors):
    assert vectors.words == VECTORS.words
    np.testing.assert_allclose(vectors.vectors, VECTORS.vectors, rtol=1e-4)


@pytest.mark.parametrize("name", ["words.txt", "words.txt.gz"])
def test_vectors_round_trip_in_word2vec_text_format(tmp_path, name):
    VECTORS.write(tmp_path / name)
    content = (gzip.decompress if name.endswith(".gz") else bytes)((tmp_path / name).read_bytes())
    assert content.decode() == "3 2\n0 1 -2.5\nμg 3e-07 0\n%s 4 5\n"
    assert_expected_vectors(WordVectors.read(tmp_path / name))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("0 1 -2.5\nμg 3e-7 0\n%s 4 5", id="no header"),
        pytest.param("\ufeff3 2\r\n0 1 -2.5 \r\nμg 3e-7 0 \r\n\r\n%s 4 5\r\n", id="BOM and CRLF"),
        pytest.param("3\t2\n0\t1\t-2.5\nμg\t3E-07\t0\n%s  4  5\n", id="tabs and runs of spaces"),
    ],
)
def test_read_accepts_format_variants(tmp_path, text):
    (tmp_path / "words").write_bytes(text.encode())
    assert_expected_vectors(WordVectors.read(tmp_path / "words"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("w", b"", "no vectors", id="empty"),
        pytest.param("w", b"2 2\nsecret 1 2\n", "declares 2 words", id="truncated"),
        pytest.param("w", b"a 1 2\nsecret 1\n", "w:2: expected", id="ragged"),
        pytest.param("w", b"a 1 secret\n", "w:1: expected", id="not a number"),
        pytest.param("w", b"secret nan 1e99\n", "w:1: expected", id="not finite"),
        pytest.param("w", b"1 1\nsecret \x80\x3f", "not UTF-8", id="binary"),
        pytest.param("w.gz", gzip.compress(b"secret 1 2\n")[:-9], "corrupt", id="truncated gzip"),
    ],
)
def test_read_error_names_location_without_quoting_content(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ChartstreamError, match=message) as caught:
        WordVectors.read(tmp_path / name)
    assert "secret" not in str(caught.value)


@settings(derandomize=True, deadline=None)
@given(text=st.text("01 2.e-a\t\n²٣"))
@pytest.mark.parametrize("table_class", [WordVectors, BrownClusters])
def test_arbitrary_text_parses_or_raises_chartstream_error(tmp_path_factory, table_class, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(text.encode())
    try:
        read = table_class.read(path)
    except ChartstreamError:
        return
    read.write(path)
    assert path.stat().st_size > 0


def test_brown_clusters_use_liang_paths_format(tmp_path):
    BrownClusters({"fever": "01", "0": "1"}, {"fever": 7, "0": 3}).write(tmp_path / "paths")
    assert (tmp_path / "paths").read_text() == "01\tfever\t7\n1\t0\t3\n"
    assert BrownClusters.read(tmp_path / "paths").paths == {"fever": "01", "0": "1"}


def test_interrupted_write_preserves_existing_file(tmp_path):
    def iter_interrupted_lines():
        yield "new"
        raise KeyboardInterrupt

    write_lines(tmp_path / "words", ["old"])
    with pytest.raises(KeyboardInterrupt):
        write_lines(tmp_path / "words", iter_interrupted_lines())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n"]


def test_vector_file_is_readable_only_by_owner(tmp_path):
    VECTORS.write(tmp_path / "words.gz")
    assert (tmp_path / "words.gz").stat().st_mode & 0o077 == 0
