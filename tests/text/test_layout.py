import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream import load
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.wire import build_assignment, restore_document
from chartstream.records.notes import Note, Section, Span
from chartstream.records.results import Entity, Modifier
from chartstream.records.topics import Assignment
from chartstream.text.layout.annotations import normalize_spans, restore_entities
from chartstream.text.layout.layout import find_layout

NORMALIZED_TEXTS = {
    "escapes": ("a\\.br\\\\.br\\B\\r\\nC_x000D_\nD&#13;&#10;E", "a\n\nB\nC\nD\nE"),
    "lowercase after escapes": ("no fever\\ncough\\nrash", "no fever\ncough\nrash"),
    "paragraphs": ("<P>No fever</P>\n<p>Denies&nbsp;<b>pain</b></p>", "No fever\n\nDenies pain\n\n"),
    "hidden content": ("<style>p {}</style>Has <s>gout</s><span style='display:none'>flu</span>.", "Has ."),
    "list": ("Denies:<ul><li>fever</li><li>rash</li></ul>", "Denies:\n• fever\n• rash\n"),
    "table": ("<tr><td>A</td><td></td><td>B<br>C</td></tr><tr><td><p>D</p></td></tr>", "A\t\tB; C\n\nD\n\n"),
    "check box": ("<input type=checkbox checked>Cough<br>", " [x] Cough\n"),
    "comparison in HTML": ("BP <120 and HR >60<br>ok", "BP <120 and HR >60\nok"),
    "spaces": ("ROS  No fever    Plan  [  ] rest", "ROS\nNo fever\n\nPlan\n[  ] rest"),
    "spaces in lowercase": ("no fever  no chills  cough", "no fever\nno chills\ncough"),
    "spaces in a header row": ("Family History  Problem  Relation", "Family History\nProblem\tRelation"),
    "double spacing": ("No sign of\n\nedema.\n\n\n\nPlan", "No sign of\nedema.\n\nPlan"),
    "blank line in a sentence": ("A\nNo pain,\n\nrash or flu", "A\nNo pain,\nrash or flu"),
    "footer in a sentence": ("No pain,\n\nPage 1 of 2\n\fMRN: 7001\n\nrash.", "No pain, rash."),
    "footer with a title": ("No pain or\n\nElmvale Clinic | Page 1 of 2\n\nrash.", "No pain or rash."),
    "spaces after a list number": ("No rash. Plan:  1.  Rest  2.  Ice", "No rash. Plan:\n1.  Rest\n2.  Ice"),
    "footer in a list": ("Denies:\n  fever\n\nPage 1\n\n  Rash", "Denies:\n  fever\n  Rash"),
    "hyphens": ("pneu-\nmonia, follow-\nup, hyper\xadtension", "pneumonia, follow-up, hypertension"),
    "characters": ("ﬁt doesn¿t don?t Crohnâ€™s 37Â°C", "fit doesn't don't Crohn's 37°C"),
    "placeholders": ("Ms. ___ saw [**Name 1**] [**2151-7-16**]\nCT ___", "Ms. XYZ saw XYZ 2151-7-16\nCT XYZ"),
}
UNCHANGED_TEXTS = {
    "typed double spaces": "No fever.  Has a cough.  Plan:  rest.",
    "aligned columns": "Fever     No\nCough     Yes",
    "paragraphs": "No fever.\n\nHas a cough.",
    "backslash as slash": "Denies pain\\nausea and d\\n\\v",
    "angle brackets": "Pain <a week ago, >5/10 <none>",
    "ampersands": "H&P; D&C; am&pm;",
    "page in a sentence": "Plan\nSee page 2 of 3 for warfarin doses\nRest",
    "heading with a dash": "MEDICATIONS-\naspirin",
    "question": "pain?s/p fall. ¿Tiene tos?",
    "blanks of a form": "_x_ Cough\n___ Fever",
}
FRAGMENTS = [
    *(
        "<br>",
        "<p>",
        "</p>",
        "<td>",
        "<tr>",
        "<s>",
        "</s>",
        "&nbsp;",
        "&#0;",
        "\\n",
        "_x000D_",
        "Page 1",
        "___",
    ),
    *("fever", "No", "Plan:", "ﬁ", "â€™", "Ã©", "\xad", "-\n", "\r\n", "  ", "\n\n", "[**a**]", "Dr. "),
    *" \n\f\t|,.?s",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@pytest.mark.parametrize(("source", "expected"), NORMALIZED_TEXTS.values(), ids=NORMALIZED_TEXTS)
def test_exported_forms_are_normalized(source, expected):
    assert find_layout(source).text == expected


@pytest.mark.parametrize("source", UNCHANGED_TEXTS.values(), ids=UNCHANGED_TEXTS)
def test_similar_text_is_unchanged(source):
    assert find_layout(source).is_unchanged


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("Problem\tStatus\nGout\tActive", [("Gout", "subject"), ("Active", "status")], id="tabs"),
        pytest.param(
            "| Drug | Sig |\n|---|---|\n| Lasix | |", [("Lasix", "subject"), ("", "detail")], id="markdown"
        ),
        pytest.param(
            "Problem    Onset    Relation\n• Gout              Other",
            [("• Gout", "subject"), ("Other", "relative")],
            id="aligned, with an empty cell",
        ),
        pytest.param("Gout | Resolved", [("Gout", None), ("Resolved", None)], id="no header"),
    ],
)
def test_cells_have_the_role_of_their_column(text, expected):
    cells = find_layout(text).table_rows[-1].cells
    assert [(text[cell.start : cell.end], cell.role) for cell in cells] == expected


@given(TEXTS)
def test_offsets_map_back_in_order_and_within_the_source(source):
    layout = find_layout(source)
    spans = [layout.inverse.map_span(index, index + 1) for index in range(len(layout.text))]
    assert spans == sorted(spans)
    for character, (start, end) in zip(layout.text, spans, strict=True):
        assert 0 <= start < end <= len(source)
        assert character not in "vPN" or source[start:end] == character
    assert all(
        row.start <= cell.start <= cell.end <= row.end for row in layout.table_rows for cell in row.cells
    )


@given(TEXTS, st.data())
def test_given_spans_keep_their_exact_offsets(source, data):
    offsets = st.integers(0, len(source))
    spans = [Span(*each, "x") for each in data.draw(st.lists(st.tuples(offsets, offsets).map(sorted)))]
    layout = find_layout(source)
    entities = restore_entities(layout, normalize_spans(layout, spans), spans)
    assert [(each.start, each.end, each.text) for each in entities] == [
        (span.start, span.end, source[span.start : span.end]) for span in spans
    ]


def test_modifiers_refer_to_the_source():
    layout = find_layout("<p>Lasix 40&nbsp;mg</p>")
    entity = Entity(0, 5, "Lasix", "medication", modifiers=(Modifier("dose", 6, 11, "40 mg"),))
    assert restore_entities(layout, [entity])[0].modifiers == (Modifier("dose", 9, 19, "40&nbsp;mg"),)


@pytest.mark.parametrize("sections", [None, (Section(0, 69, "Family history", None, None),)])
def test_offsets_refer_to_the_source_between_services(sections):
    text = "<p>Family&nbsp;history:</p><p>Mother doesn¿t have <b>asthma</b>.</p>\n"
    note = Note(id="1", text=text, sections=sections, entities=(Span(53, 59, "diagnosis"),))
    pipeline = load(given_entities=True, with_text=True)
    manifest = pipeline.bundle.manifest
    [document] = pipeline.process_notes([note], [Stage.FEATURIZER, Stage.CLUSTERER])
    record = msgspec.json.decode(msgspec.json.encode(build_assignment(document, manifest)), type=Assignment)
    restored = restore_document(record, manifest)
    pipeline.process_batch([restored], [Stage.TAGGER])
    result = pipeline.build_result(restored)

    [section], [entity] = result.sections, result.entities
    assert result.sections == record.features.sections == pipeline([note])[0].sections
    assert (section.start, section.end) == (0 if sections else 3, len(text))
    assert (entity.text, entity.cue, entity.section) == ("asthma", "doesn¿t have", "family_history")


@pytest.mark.parametrize(
    ("with_text", "expected"),
    [
        (False, ["", "Family History", "Plan", "HEENT"]),
        (True, ["ADA QUILL", "Family History (Ada Quill)", "Plan 7001 李明", "HEENT"]),
    ],
)
def test_only_known_headings_are_given_without_text(with_text, expected):
    text = "ADA QUILL: seen today\n\nFamily History (Ada Quill): gout\n\nPlan 7001 李明: rest\n\nHEENT: clear"
    [result] = load(with_text=with_text)([text])
    assert [section.heading for section in result.sections] == expected
