from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from msgspec.structs import replace

from chartstream.core.errors import ChartstreamError
from chartstream.deid.date_shift import DateShifter
from chartstream.deid.deidentifier import Deidentifier
from chartstream.deid.fields import FIELD_POLICIES
from chartstream.deid.keys import Key
from chartstream.records.notes import Note, Section, Span
from chartstream.records.results import Concept, Entity, Modifier, Result

KEY = Key("0123456789abcdef")
TEXT = "Mr. Graves has Graves disease. He took Lasix on 3/14/2024 and has no fever."
NOTE = Note(
    id="n1", text=TEXT, source="ward", patient_id="p1", time=datetime(2024, 3, 20, tzinfo=UTC), revision=5
)


def build_entity(text, label="diagnosis", **fields):
    start = TEXT.index(text)
    return Entity(start, start + len(text), text, label, **fields)


def build_result(**fields):
    concepts = (Concept("E05.00", "Graves disease"),)
    date = Modifier("date", TEXT.index("3/14"), TEXT.index(" and"), "3/14/2024", number=2024)
    entities = (
        build_entity("Graves", concepts=concepts),
        build_entity("Graves disease", concepts=concepts),
        build_entity("Lasix", "medication", modifiers=(date,)),
        build_entity("fever", "symptom", cue="no"),
    )
    sections = (Section(0, len(TEXT), "Notes of Dr. Okonkwo", None, None, "Okonkwo"),)
    header = {
        name: getattr(NOTE, name) for name in ("id", "source", "patient_id", "time", "revision", "status")
    }
    return Result(**header, model="en", entities=entities, sections=sections, **fields)


def iter_struct_types(type_info):
    """Yield the struct types in a `msgspec.inspect` description, except those of omitted fields."""
    if isinstance(type_info, msgspec.inspect.StructType):
        yield type_info.cls
        policy = FIELD_POLICIES.get(type_info.cls)
        children = [
            each.type for each in type_info.fields if not policy or each.name not in policy.omitted.split()
        ]
    else:
        children = [*getattr(type_info, "types", ()), *filter(None, [getattr(type_info, "item_type", None)])]
    for child in children:
        yield from iter_struct_types(child)


@pytest.mark.parametrize("root", [Note, Result])
def test_every_field_is_classified(root):
    """On a failure, add the new field to `deid/fields.py`. Copy it only if it holds no input text."""
    for struct_type in iter_struct_types(msgspec.inspect.type_info(root)):
        assert sorted(" ".join(FIELD_POLICIES[struct_type]).split()) == sorted(struct_type.__struct_fields__)


@pytest.mark.parametrize("style", ["mask", "tag", "surrogate"])
def test_result_spans_follow_the_text_and_a_surname_is_no_diagnosis(style):
    result = Deidentifier(KEY, style).deidentify_result(build_result(text=TEXT), NOTE)

    disease, drug, fever = result.entities
    assert [disease.text, drug.text, fever.text, fever.cue] == ["Graves disease", "Lasix", "fever", "no"]
    assert disease.concepts[0].code == "E05.00"
    [date] = drug.modifiers
    assert date.number is None
    assert all(result.text[each.start : each.end] == each.text for each in (*result.entities, date))
    assert result.sections[0].end == len(result.text)
    assert not any(
        value in msgspec.json.encode(result) for value in (b"Mr. Graves", b"3/14", b"Okonkwo", b"ward")
    )


def test_result_without_its_note_is_masked_string_by_string():
    result = Deidentifier(KEY).deidentify_result(build_result())

    assert [entity.text for entity in result.entities] == ["******", "Graves disease", "Lasix", "fever"]
    assert result.entities[0].concepts is None
    assert result.entities[2].modifiers[0].text == "*/**/****"
    assert result.text is None


def test_tags_name_the_type_and_annotations_follow():
    note = replace(NOTE, entities=(Span(4, 10, "diagnosis"), Span(39, 44, "medication")))

    tagged = Deidentifier(KEY, "tag").deidentify_note(note)

    assert tagged.text == "Mr. [NAME] has Graves disease. He took Lasix on [DATE] and has no fever."
    assert [tagged.text[span.start : span.end] for span in tagged.entities] == ["Lasix"]


def test_retraction_without_a_patient_keeps_its_key_and_outranks_its_note():
    deidentify = Deidentifier(KEY).deidentify_note
    note = deidentify(NOTE)
    retraction = deidentify(Note(id="n1", source="ward", text="", status="retracted", revision=6))

    assert (retraction.key, retraction.revision, retraction.status) == (
        note.key,
        note.revision + 1,
        "retracted",
    )
    assert deidentify(replace(NOTE, id="n2", replaces="n1")).replaces == note.id


def test_pseudonyms_depend_on_the_key():
    notes = [
        Deidentifier(key).deidentify_note(NOTE) for key in (KEY, KEY, Key("another key, as long"), None, None)
    ]

    assert notes[0] == notes[1]
    for field in ("id", "source", "patient_id", "revision"):
        assert len({getattr(note, field) for note in (NOTE, *notes)}) == 5


def test_short_key_is_refused():
    with pytest.raises(ChartstreamError, match="minimum is 16"):
        Key("secret\n")


def test_surrogates_and_date_shifts_are_consistent_for_a_patient():
    deidentify = Deidentifier(KEY, "surrogate").deidentify_note
    first = deidentify(replace(NOTE, text="Mr. Okonkwo was seen on 2024-03-20"))
    second = deidentify(replace(NOTE, id="n2", text="MR. OKONKWO WAS SEEN ON 2024-03-27"))

    first_date, second_date = (datetime.fromisoformat(f"{note.text[-10:]}T00Z") for note in (first, second))
    assert first.text.split()[1].upper() == second.text.split()[1] != "OKONKWO"
    assert second_date - first_date == timedelta(weeks=1)
    assert first_date == first.time != NOTE.time


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3/14/2024", "1/4/2024"),
        ("03/04/24", "12/25/23"),
        ("25.03.2024", "15.01.2024"),
        ("2024-03-14T09:30", "2024-01-04T09:30"),
        ("March 12th, 2024", "January 2nd, 2024"),
        ("14-MAR-24", "4-JAN-24"),
        ("14 de marzo de 2024", "4 de enero de 2024"),
        ("Feb 2024", "Dec 2023"),
        ("3/14", "1/4"),
        ("Tuesday", "Tuesday"),
        pytest.param("1/2/1930", None, id="implies an age over 89"),
        pytest.param("2/30/2024", None, id="does not exist"),
        pytest.param("March 3-5", None, id="range"),
        pytest.param("Christmas", None, id="holiday"),
    ],
)
def test_date_shift_keeps_the_format(text, expected):
    assert DateShifter(timedelta(weeks=-10), 2024, is_day_first=False).shift_text(text) == expected


def test_ambiguous_date_is_read_day_first_on_request():
    assert DateShifter(timedelta(weeks=-1), 2024, is_day_first=True).shift_text("10/04/2024") == "03/04/2024"
