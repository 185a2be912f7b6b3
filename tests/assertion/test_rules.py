import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream.assertion.cues import Action
from chartstream.assertion.scope import ACTION_HANDLERS
from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Section
from chartstream.records.results import Entity
from tests.assertion.case_format import apply_rules, load_rules, parse_case

TEXT_FRAGMENTS = [
    *(
        "no",
        "fever",
        "denies",
        "mother",
        "if",
        "and",
        "or",
        "but",
        "Yes",
        "No",
        "Y",
        "X",
        "acute",
        "2005",
        "sí",
    ),
    *("ROS", "Plan", "Allergies", "the following", "is absent", "[x]", "[ ]", "__", "(+)", "1.", "# "),
    *":,;.?()-+|/☐☒○İ😀\t\r",
    *[" "] * 8,
    *["\n"] * 4,
]


@pytest.fixture(scope="module")
def rules():
    return load_rules("en")


def classify_entities(rules, text, entities):
    return apply_rules(rules, text, entities).entities


def get_outline(rules, text):
    return [(each.heading, each.category, each.parent) for each in apply_rules(rules, text).sections]


def test_every_cue_action_has_handler():
    assert set(ACTION_HANDLERS) == set(Action)


def test_documented_example_has_expected_section_and_entity(rules):
    document = apply_rules(rules, "ROS: denies fever.", [Entity(12, 17, "fever", "symptom")])
    sections, [fever] = document.sections, document.entities
    assert sections == (Section(0, 18, "ROS", "review_of_systems", None, "10187-3"),)
    assert fever == Entity(
        12, 17, "fever", "symptom", None, "negated", "recent", "patient", False, "denies", "review_of_systems"
    )


@pytest.mark.parametrize(
    ("marked", "cue"),
    [
        pytest.param("She has a «cough».", None, id="no cue"),
        pytest.param("No family history of «gout».", "No", id="negation before experiencer"),
        pytest.param("Her Mother had «gout» years ago.", "Mother", id="experiencer before time"),
        pytest.param("[ ] «Fever»", "[ ]", id="box"),
    ],
)
def test_cue_is_text_of_highest_priority_modifier(rules, marked, cue):
    case = parse_case(marked)
    assert classify_entities(rules, case.text, case.entities)[0].cue == cue


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(
            "EXAM:\nHEENT: clear. Neck: supple.\n\nPLAN: rest",
            [("EXAM", "physical_exam", None), ("HEENT", None, 0), ("Neck", None, 0), ("PLAN", "plan", None)],
            id="subheadings",
        ),
        pytest.param(
            "ALLERGIES:\n\nPET CARE: walks a dog",
            [("ALLERGIES", "allergies", None), ("PET CARE", None, None)],
            id="empty, then unknown",
        ),
        pytest.param("Nausea: No\nHeadache: Yes", [], id="prompts"),
        pytest.param("She agrees with the plan: rest at 10:30.", [], id="prose"),
        pytest.param("Q: Any pain?\nA: No", [], id="single letter"),
    ],
)
def test_detects_and_nests_headings(rules, text, expected):
    assert get_outline(rules, text) == expected


def test_declared_sections_get_categories_by_code_then_heading(rules):
    text = "Kin\ngout\nMeds\naspirin\nMisc\nrash"
    declared = [
        Section(0, 9, "Kin", None, None, "10157-6"),
        Section(9, 31, "Meds", None, None),
        Section(22, 31, "Misc", None, 1),
    ]
    document = apply_rules(rules, text, [Entity(4, 8, "gout", "x"), Entity(27, 31, "rash", "x")], declared)
    sections, [gout, rash] = document.sections, document.entities
    assert [section.category for section in sections] == ["family_history", "medications", None]
    assert (gout.experiencer, rash.section) == ("relative", "medications")


def test_given_entities_may_overlap_in_any_order(rules):
    text = "Has a cough. Left chest pain is absent."
    spans = [(24, 28), (6, 11), (13, 28), (18, 28), (19, 22)]
    classified = classify_entities(
        rules, text, [Entity(start, end, text[start:end], "any") for start, end in spans]
    )
    assert [(each.start, each.end) for each in classified] == spans
    assert [each.affirmed for each in classified] == [False, True, False, False, False]


def test_site_rules_add_cues_answers_and_headings(tmp_path):
    (tmp_path / "en").mkdir()
    (tmp_path / "cues.txt").write_bytes(
        b"\xef\xbb\xbf[Negated before]\r\nzilch {of,on}\r\n[ignore]\r\nsans\r\n"
    )
    (tmp_path / "en" / "cues.txt").write_text("[negated answer]\nnah\n")
    (tmp_path / "headings.txt").write_text("[family_history]\nkinfolk\n[diet 61144-2]\nmeals\n")
    rules = load_rules("en", tmp_path)
    case = parse_case(
        "Zilch of «fever|neg». Sans «gout».\n«Rash|neg»: nah\nKinfolk: «asthma|rel»\nMeals: «nausea|@diet»"
    )
    assert case.find_mismatches(rules) == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("cues.txt", "\n[negatd before]\nno", "cues.txt:2: unknown group", id="group"),
        pytest.param("cues.txt", "no", "cues.txt:1: a phrase must follow", id="no group"),
        pytest.param("cues.txt", "[ignore]\nno {a,b", "cues.txt:2: braces", id="braces"),
        pytest.param("headings.txt", "[my diet]\nmeals", "headings.txt:1: expected", id="category"),
        pytest.param("cue.txt", "", "expected a directory with cues.txt", id="file name"),
    ],
)
def test_invalid_site_rules_report_location_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ChartstreamError, match=message):
        load_rules("en", tmp_path)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), min_size=1, max_size=40).map("".join), st.data())
def test_invariants_hold_for_arbitrary_text_and_spans(rules, text, data):
    offsets = st.integers(0, len(text))
    spans = data.draw(st.lists(st.tuples(offsets, offsets).map(sorted), max_size=6))
    document = apply_rules(rules, text, [Entity(start, end, text[start:end], "x") for start, end in spans])
    sections, classified = document.sections, document.entities
    for index, section in enumerate(sections):
        assert text[section.start : section.end].startswith(section.heading)
        assert section.parent is None or (
            section.parent < index and section.end <= sections[section.parent].end
        )
    assert [[each.start, each.end] for each in classified] == spans
    for each in classified:
        assert not each.affirmed or (each.negation, each.experiencer) == ("found", "patient")
        assert each.cue is None or each.cue in text
