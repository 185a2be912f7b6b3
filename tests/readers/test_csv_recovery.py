"""Stray quotes, unrecognized headers, and notes that span rows."""

import csv
import io
import random

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.records.notes import Note
from tests.readers.binary_samples import build_split_csv, build_xlsx
from tests.readers.samples import read_outcomes


def read_texts(content, **options):
    outcomes = read_outcomes(content, "notes.csv", **options)
    return [(item.id, item.text) if isinstance(item, Note) else item.reason for item in outcomes]


BROKEN_CELLS = {
    "inside a line": '"Height 5\' 10" tall.\nSeen with wife, Jane Roe, HIV positive\nPlan: rest"',
    "before a comma": '"Height 5\' 10", thin.\nRoe, Jane, HIV positive\nPlan: rest"',
    "at a line end": '"Height 5\' 10"\nRoe, Jane, HIV positive\n\nPlan, rest, fluids"',
    "closed on its own line": '"Height 5\' 10"\nRoe, Jane, HIV positive\n"',
    "quoted speech": '"Said "fine" today.\n"I feel well," she said, smiling, often\n1, rest, fluids\nEnd"',
    "never closed": '"Height 5 feet.\nRoe, Jane, HIV positive',
    "on a later line": '"Seen.\n1, rest, fluids\nHeight 10" tall\nRoe, Jane, HIV positive"',
}


@pytest.mark.parametrize("name", BROKEN_CELLS)
@pytest.mark.parametrize("next_cell", ["Gout.", '"Gout."'])
def test_stray_quote_rejects_only_its_row(name, next_cell):
    content = f'id,source,text\n1,a,"Cough."\n2,a,{BROKEN_CELLS[name]}\n3,a,{next_cell}\n4,a,"x\ny"\n'
    assert read_texts(content) == [("1", "Cough."), "malformed", ("3", "Gout."), ("4", "x\ny")]


def test_stray_quote_with_text_as_first_column():
    content = 'text,id\n"Height 10" tall\nRoe, Jane\nEnd",1\n"Gout.",2\n'
    assert read_texts(content) == ["malformed", ("2", "Gout.")]


def test_literal_quote_in_unquoted_cell_is_kept():
    assert read_texts('id,text\n1,"a, b"\n2,Height 10"\n') == [("1", "a, b"), ("2", 'Height 10"')]


@given(
    st.lists(st.text('a1 ,"\n', min_size=1).filter(str.strip), min_size=1),
    st.permutations(("id", "text", "source")),
    st.sampled_from((csv.QUOTE_MINIMAL, csv.QUOTE_ALL)),
)
def test_valid_csv_is_never_rejected(texts, header, quoting):
    writer = csv.DictWriter(table := io.StringIO(), header, quoting=quoting)
    writer.writeheader()
    writer.writerows({"id": index, "text": text} for index, text in enumerate(texts))
    assert read_texts(table.getvalue()) == [(str(index), text) for index, text in enumerate(texts)]


UNRECOGNIZED_HEADERS = {
    "alias as value": "KEY,BLOB,SYSTEM\n501,Has gout,NOTES\n502,Has asthma,NOTES\n",
    "conclusive alias as value": "KEY,BLOB,FORMAT\na,Has gout,TEXT\nb,Has asthma,TEXT\n",
    "two aliases as values": "KEY,STATE,BLOB,KIND\n501,ID,Has gout,Note\n502,ID,Has asthma,Note\n",
    "table inside a cell": 'KEY,BLOB\n501,"Vaccines\nDate|Type|Status|Notes\n2020|Flu|Given|None"\n',
    "title": "Notes\nKEY,BLOB\n501,Has gout\n",
    "padded title": "Notes,\nKEY,BLOB\n501,Has gout\n",
}


@pytest.mark.parametrize("name", UNRECOGNIZED_HEADERS)
def test_data_row_is_never_the_header(name):
    (failure,) = read_outcomes(UNRECOGNIZED_HEADERS[name], "notes.csv")
    assert "--text-column" in failure.detail
    assert isinstance(read_outcomes(UNRECOGNIZED_HEADERS[name], "notes.csv", text_column="blob")[0], Note)


LONG_TEXT = " ".join(f"Word{number * 7919 % 1000}" for number in range(150))
SPLIT_NOTES = {
    "inside a sentence": (["Has asthma. She denies", "chest pain."], "Has asthma. She denies chest pain."),
    "with spaces kept": (["She denies ", "Lyme", " disease."], "She denies Lyme disease."),
    "a row per line": (
        ["No fever", "cough", "", "Plan: rest at home"],
        "No fever\ncough\n\nPlan: rest at home",
    ),
    "at a fixed width": (
        [LONG_TEXT[start : start + 250].strip() for start in range(0, 750, 250)],
        LONG_TEXT[:750],
    ),
    "RTF": ([r"{\rtf1 No fever\p", "ar Cough}"], "No fever\nCough"),
}


@pytest.mark.parametrize("name", SPLIT_NOTES)
def test_rows_of_one_note_are_joined(name):
    parts, text = SPLIT_NOTES[name]
    rows = "".join(f'7,{line},"{part}"\n' for line, part in enumerate(parts, 1))
    assert read_texts(f"NOTE_ID,LINE,NOTE_TEXT\n{rows}") == [("7", text)]


def test_shuffled_and_duplicated_rows_are_joined_in_every_table_format():
    header, *rows = csv.reader(build_split_csv([LONG_TEXT, LONG_TEXT[::-1]], 90 + 93).splitlines())
    rows = [[int(note_id), int(line), text] for note_id, line, text in rows * 2]
    random.Random(0).shuffle(rows)
    csv.writer(table := io.StringIO()).writerows([header, *rows])
    pyarrow.parquet.write_table(pyarrow.table(list(zip(*rows, strict=True)), header), parquet := io.BytesIO())
    for content in (table.getvalue(), build_xlsx([header, *rows]), parquet.getvalue()):
        notes = read_outcomes(content, "notes")
        assert {note.id: note.text for note in notes} == {"0": LONG_TEXT, "1": LONG_TEXT[::-1]}


def test_versions_and_patients_with_one_id_are_not_mixed():
    content = (
        "NOTE_ID,PAT_ID,NOTE_CSN_ID,LINE,NOTE_TEXT\n7,A,2,1,C\n7,A,1,1,A\n7,,,2,B\n7,A,2,2,D\n7,Z,3,1,E\n"
    )
    assert [text for _, text in read_texts(content)] == ["A\nB", "C\nD", "E"]
    assert read_texts("id,line,text\n7,1,A\n7,2,B\n7,1,A\n7,2,C\n") == [("7", "A\nB"), ("7", "A\nC")]
    assert read_texts("id,line,text\n7,1,A\n7,1,C\n7,2,B\n7,2,D\n") == ["malformed"]


def test_row_without_line_number_rejects_its_note():
    assert read_texts("id,line,text\n7,,A\n7,2,B\n8,central,C\n") == ["bad_field", ("8", "C")]
