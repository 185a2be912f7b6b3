"""Mapping of table columns and JSON keys to note fields."""

import re
from collections.abc import Sequence

from chartstream.readers.base import ParseError, ReadOptions

# Aliases in priority order, including the column names of OMOP's NOTE table, MIMIC, i2b2 and Clarity.
_COLUMN_NAMES = {
    "id": "id note_id document_id doc_id report_id note_number row_id note_csn_id",
    "text": "text note_text report_text document_text doc_text note_body note_content clinical_note "
    "observation_blob transcription narrative body content note notes report",
    "source": "source source_system",
    "doc_type": "doc_type document_type note_type report_type note_title category type",
    "patient_id": "patient_id person_id subject_id pat_id mrn patient_mrn patient_num",
    "time": "time note_datetime note_time datetime chart_time timestamp created_at",
    "date": "date note_date chart_date document_date report_date service_date date_of_service contact_date",
    "edit_time": "edit_time updated_at updated last_updated modified_at last_modified",
    "status": "status note_status",
    "replaces": "replaces",
    "entities": "entities",
}


def normalize_name(name: str) -> str:
    """Case-fold `name` and remove non-alphanumeric characters."""
    return "".join(filter(str.isalnum, name.casefold()))


_ALIASES = {field: [normalize_name(name) for name in names.split()] for field, names in _COLUMN_NAMES.items()}
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d")
_FIELD_BY_KEY = {normalize_name(field): field for field in _COLUMN_NAMES if field != "date"}


def find_columns(header: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """Map each note field to its index in `header`. `text` is omitted if its column is ambiguous."""
    names = [normalize_name(name) for name in header]
    aliases = _ALIASES | {field: [name] for name, field in _get_column_overrides(options).items()}
    columns = {}
    for field, candidates in aliases.items():
        present = [name for name in candidates if name in names]
        if field == "text" and len(present) > 1 and not present[0].endswith("text"):
            continue
        if present:
            columns[field] = names.index(present[0])
    return columns


def check_columns(columns: dict[str, int], options: ReadOptions) -> None:
    if "text" not in columns:
        remedy = "No column matches" if options.text_column else "Specify it with"
        raise ParseError("no_text", f"cannot identify the text column. {remedy} --text-column")
    if options.id_column and "id" not in columns:
        raise ParseError("bad_field", "no column matches --id-column. Check the header")


def merge_date_and_time(fields: dict[str, object]) -> dict[str, object]:
    """Merge `date` into `time` in place. A table may have either column, or split a timestamp across both."""
    date, time = fields.pop("date", None), fields.get("time")
    if date and not time:
        fields["time"] = date
    elif date and _TIME_OF_DAY.match(str(time)):
        fields["time"] = f"{date} {time}"
    return fields


def map_json_keys(record: dict[str, object], options: ReadOptions) -> dict[str, object]:
    """Map JSON keys to note fields, ignoring case. Column aliases do not apply; unknown keys are dropped."""
    overrides = _get_column_overrides(options)
    keys = {
        name: field for name, field in _FIELD_BY_KEY.items() if field not in overrides.values()
    } | overrides
    fields: dict[str, object] = {}
    for key, value in record.items():
        field = keys.get(key) or keys.get(normalize_name(key))
        if field and (field not in fields or key == field):
            fields[field] = value
    return fields


def _get_column_overrides(options: ReadOptions) -> dict[str, str]:
    option_values = {"text": options.text_column, "id": options.id_column}
    return {normalize_name(name): field for field, name in option_values.items() if name}
