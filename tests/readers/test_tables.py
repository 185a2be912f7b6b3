import csv
import io
from datetime import UTC, datetime

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.readers.dates import parse_time
from tests.readers.samples import read_located_outcomes, read_message, read_outcomes

HEADER = ["id", "text", "patient_id", "time"]
ROWS = [
    ["1001", 'Café; no "fever", or chills.\nCough.', "007", "2024-03-05 14:30"],
    ["1002", " Rash. ", "", "2024-03-25 09:05"],
]


def build_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def build_parquet(columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def build_csv_with_dates(first, second):
    return build_csv().replace(ROWS[0][3], first).replace(ROWS[1][3], second)


DIALECTS = {
    "BOM": "\ufeff" + build_csv(),
    "UTF-16 with tabs": build_csv(delimiter="\t").encode("utf-16"),
    "semicolons": build_csv(delimiter=";"),
    "pipes": build_csv(delimiter="|"),
    "CR": build_csv(lineterminator="\r"),
    "sep line": "sep=;\r\n" + build_csv(delimiter=";"),
    "title": "Notes,,,\r\nExported 2024-04-01\r\n\r\n" + build_csv(),
    "empty rows": build_csv([HEADER, [], ROWS[0], [" "], ROWS[1], ["", "", "", ""]]),
    "other names": build_csv([["Note ID", "NOTE_TEXT ", "MRN", "Note Date"], *ROWS]),
    "reversed": build_csv(row[::-1] for row in (HEADER, *ROWS)),
    "trailing separator": build_csv([*row, ""] for row in (HEADER, *ROWS)),
    "two files joined": build_csv([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "pandas": build_csv().replace("1001", "1001.0").replace(",,", ",NULL,"),
    "day first": build_csv_with_dates("05/03/2024 14:30", "25/03/2024 09:05"),
    "month first": build_csv_with_dates("3/5/24 2:30 PM", "3/25/24 9:05 AM"),
    "month names": build_csv_with_dates("05MAR2024:14:30:00", "25 March 2024 09:05"),
    "serial numbers": build_csv_with_dates("45356.604167", "45376.378472"),
    "separate date and time": build_csv(
        [[*HEADER[:3], "date", "time"], *([*row[:3], *row[3].split()] for row in ROWS)]
    ),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_dialects_yield_identical_notes(name):
    expected = read_outcomes(build_csv(), "notes.csv")
    assert [[note.id, note.text, note.patient_id or ""] for note in expected] == [row[:3] for row in ROWS]
    content = DIALECTS[name]
    assert (
        read_outcomes(content, "NOTES.CSV")
        == read_outcomes(content, "notes.txt")
        == read_message(content)
        == expected
    )


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_text_is_preserved(texts, separator):
    content = build_csv([("id", "text"), *enumerate(texts)], delimiter=separator)
    assert [note.text for note in read_outcomes(content, "notes.csv")] == texts


def test_windows_1252_requires_encoding_option():
    content = build_csv().encode("cp1252")
    (line, failure), (_, note) = read_located_outcomes(content, "notes.csv")
    assert (line, note.id) == (2, "1002")
    assert "--encoding" in failure.detail
    assert read_outcomes(content, "notes.csv", encoding="windows-1252") == read_outcomes(
        build_csv(), "notes.csv"
    )


def test_ambiguous_date_is_rejected():
    content = build_csv_with_dates("05/03/2024", "06/03/2024")
    assert [item.reason for item in read_outcomes(content, "notes.csv")] == ["ambiguous_date"] * 2
    assert [note.time.month for note in read_outcomes(content, "notes.csv", date_order="month-first")] == [
        5,
        6,
    ]


def test_conflicting_date_orders_leave_date_ambiguous():
    content = "id,text,date\n1,a,13/02/2024\n2,b,02/13/2024\n3,c,01/02/2024\n"
    assert read_outcomes(content, "notes.csv")[2].reason == "ambiguous_date"


def test_ambiguous_columns_require_options():
    content = "key,notes,report\nk1,Called twice.,No fracture.\n"
    assert "--text-column" in read_outcomes(content, "notes.csv")[0].detail
    (note,) = read_outcomes(content, "notes.csv", text_column="Report", id_column="key")
    assert (note.id, note.text) == ("k1", "No fracture.")
    assert (
        "--id-column" in read_outcomes(content, "notes.csv", text_column="report", id_column="nope")[0].detail
    )


@pytest.mark.parametrize(
    "row",
    ["1,Fever, chills", '1,"Fever" or chills', "1.23457E+15,Fever"],
    ids=["comma", "quote", "rounded id"],
)
def test_malformed_row_is_rejected(row):
    (line, failure), (_, note) = read_located_outcomes(f"id,text\n{row}\n2,Cough\n", "notes.csv")
    assert (line, note.text) == (2, "Cough")
    assert failure.reason in ("malformed", "bad_field")


def test_table_inside_note_is_not_selected_as_header():
    text = "Vaccines\nDate|Type|Status|Notes\n2020|Flu|Given|None"
    assert [note.text for note in read_outcomes(build_csv([("id", "text"), (1, text)]), "notes.csv")] == [
        text
    ]


def test_unquoted_tables_keep_punctuation():
    assert read_outcomes('id\ttext\n1\t"Fine," he says\n', "notes.tsv")[0].text == '"Fine," he says'
    assert read_outcomes("text\nFever, chills; cough\n", "notes.csv")[0].text == "Fever, chills; cough"


def test_parquet_is_accepted_only_from_files():
    content = build_parquet({name: [row[index] for row in ROWS] for index, name in enumerate(HEADER)})
    assert read_outcomes(content, "part-0") == read_outcomes(build_csv(), "notes.csv")
    assert read_message(content)[0].reason == "unsupported_format"


def test_parquet_typed_columns_are_converted():
    time = pyarrow.array([1_709_649_000_000_000_001], pyarrow.timestamp("ns", "UTC"))
    (note,) = read_outcomes(
        build_parquet({"note_id": [7], "note_text": [b"Cough."], "note_datetime": time}), "a.parquet"
    )
    assert (note.id, note.text, note.time) == ("7", "Cough.", datetime(2024, 3, 5, 14, 30, tzinfo=UTC))


@pytest.mark.parametrize(
    "time_string",
    [
        "2024-03-05T14:30:00Z",
        "202403050930-0500",
        "1709649000",
        "1709649000000",
        "Mar 5, 2024@09:30 EST",
        "2024/03/05 14:30 +00:00",
        "Tue, 05 Mar 2024 14:30:00 GMT",
        "2024-03-05 14:30:00 UTC",
        "2024-03-05 16:30 GMT+2",
        "Tue Mar 05 2024 09:30:00 GMT-0500 (Eastern Standard Time)",
        "2024-03-05T15:30+01:00[Europe/Paris]",
        "05-MAR-24 02.30.00.000000 PM",
        "Tue 05.03.2024 14:30",
    ],
)
def test_time_formats_parse_to_same_instant(time_string):
    assert parse_time(time_string, "day-first") == datetime(2024, 3, 5, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "time_string", ["14:30", "Tuesday", "5 March", "01/02/2024", "1 2 2024", "31/31/2024", "7", "1e99"]
)
def test_partial_or_ambiguous_date_is_none(time_string):
    assert parse_time(time_string) is None
