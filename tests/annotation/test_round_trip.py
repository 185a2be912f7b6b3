import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream.annotation.formats.base import ExportBatch
from chartstream.annotation.formats.registry import WRITERS
from chartstream.annotation.reading import read_annotated
from chartstream.annotation.suggestions import require_empty_directory
from chartstream.core.errors import ChartstreamError
from tests.annotation.annotators import REVIEWERS
from tests.annotation.notes import parse_marked_note

CLASSES_AND_ATTRIBUTES = (
    ("symptom", "síntoma/signo"),
    {"negation": ("found", "negated"), "lado": ("izq.", "<der>")},
)
WORDS = st.sampled_from(["fever", "😀", "𝛽-blocker", "é", "<b>&amp;", '"', "\\n", "a\x00b", "a", "a a"])
SEPARATORS = st.sampled_from([" ", "\r\n", "\n", "\r", "\r\n\r\n", "\t", "\x0c", "\u2028", " \r\n "])
PHRASES = st.one_of(WORDS, st.tuples(WORDS, SEPARATORS, WORDS).map("".join))
SPANS = st.builds(
    "[{}|{}]".format, PHRASES, st.sampled_from(["symptom negation=found", "síntoma/signo lado=<der>"])
)
TEXTS = st.lists(st.tuples(SEPARATORS, st.one_of(WORDS, SPANS)).map("".join), min_size=1, max_size=6).map(
    "".join
)

parametrize_tools = pytest.mark.parametrize("tool", WRITERS)


def run_round_trip(notes, tool, directory):
    WRITERS[tool](ExportBatch(notes, *CLASSES_AND_ATTRIBUTES, "en-0"), directory)
    REVIEWERS[tool](directory)
    return read_annotated([directory])


@parametrize_tools
@settings(max_examples=60)
@given(TEXTS)
def test_reviewed_note_round_trips(tool, text):
    note = parse_marked_note(text, source="epic", doc_type="GI clinic")
    with tempfile.TemporaryDirectory() as directory:
        assert run_round_trip([note], tool, Path(directory)) == [note]


@parametrize_tools
def test_unsafe_ids_round_trip_inside_output_directory(tool, tmp_path):
    ids = [
        ("../up", "a"),
        ("N1", "a"),
        ("n1", "a"),
        ("n1", "b"),
        ("x" * 400, "a"),
        ("病歴", "a"),
        ("a.b", "a"),
    ]
    notes = [parse_marked_note("[fever]", id=id, source=source) for id, source in ids]
    (tmp_path / "out").mkdir()
    assert sorted(note.key for note in run_round_trip(notes, tool, tmp_path / "out")) == sorted(
        n.key for n in notes
    )
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@parametrize_tools
def test_unreviewed_export_is_rejected(tool, tmp_path):
    WRITERS[tool](
        ExportBatch(
            [parse_marked_note("[fever]"), parse_marked_note("Well.", id="n2")],
            *CLASSES_AND_ATTRIBUTES,
            "en-0",
        ),
        tmp_path,
    )
    with pytest.raises(ChartstreamError, match="no note has been reviewed"):
        read_annotated([tmp_path])


@parametrize_tools
def test_only_reviewed_notes_in_directory_are_read(tool, tmp_path, caplog):
    for name in ("reviewed", "unreviewed"):
        (tmp_path / name).mkdir()
        WRITERS[tool](
            ExportBatch([parse_marked_note("[fever]", id=name)], *CLASSES_AND_ATTRIBUTES, "en-0"),
            tmp_path / name,
        )
    REVIEWERS[tool](tmp_path / "reviewed")
    assert [note.id for note in read_annotated([tmp_path])] == ["reviewed"]
    assert "unreviewed notes skipped: 1" in caplog.text


def test_brat_note_matched_by_both_files_is_read_once(tmp_path):
    notes = run_round_trip([parse_marked_note("[fever]")], "brat", tmp_path)
    assert read_annotated(tmp_path.glob("n1.*")) == notes


def test_ehost_export_uses_its_offset_convention(tmp_path):
    WRITERS["ehost"](
        ExportBatch([parse_marked_note("😀😀\r\n[fever]")], *CLASSES_AND_ATTRIBUTES, "en-0"), tmp_path
    )
    assert '<span start="5" end="10" />' in (tmp_path / "saved/n1.txt.knowtator.xml").read_text()


def test_export_rejects_non_empty_directory(tmp_path):
    (tmp_path / "n1.ann").touch()
    with pytest.raises(ChartstreamError, match="already in use"):
        require_empty_directory(tmp_path)
