import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.deid.detector import find_identifiers, mask_fragments
from chartstream.deid.redaction import mask_characters, mask_identifiers
from tests.deid.marked import parse_marked_text, read_development_notes


def mask_text(text, known_values=()):
    return mask_identifiers(text, find_identifiers(text, known_values))


def count_masked(text, spans):
    masked = mask_text(text)
    return sum(masked[start:end] == mask_characters(text[start:end]) for start, end in spans)


def assert_masks_exactly(marked_text, known_values=()):
    text, spans = parse_marked_text(marked_text)
    assert mask_text(text, known_values) == mask_identifiers(text, [(*span, None) for span in spans])


@pytest.mark.parametrize(
    "date",
    [
        *"3/14/2024 03/14/24 2024-03-14 14.03.2024 14-Mar-2024 14MAR24 20240314 3/14 03/2024 3-14-24".split(),  # noqa: SIM905
        "2024-03-14T09:30:00Z",
        "March 14, 2024",
        "Mar. 14th",
        "the [[14th of March]]",
        "March fourteenth",
        "MARCH 2024",
        "March '24",
        "Thursday",
        "Christmas Eve",
        "3/14-3/16",
    ],
)
def test_date_spelling_is_masked(date):
    assert_masks_exactly(f"She was admitted on {date if '[[' in date else f'[[{date}]]'} with fever.")


@pytest.mark.parametrize(
    "marked_text",
    [
        "Mr. [[Graves]] has Graves disease. [[Graves]] will return.",
        "Mrs. [[Addison]] was seen by Dr. [[Parkinson]] for Parkinson disease.",
        "[[SMITH,JOHN A]]   MRN [[00482291]]",
        "PT SEEN WITH DAUGHTER [[ROSE]] AND DR [[OKONKWO]] TODAY.",
        "spoke with wife [[marisol]] and dr [[nakamura]] about the plan",
        "His son [[Will]] says that he will call.",
        "Signed: [[J. R. O'Neill-Díaz]], RN",
        "The patient, [[王小明]], denies pain.",
        "A [[93]]-year-old man and his 89-year-old wife.",
        "She is [[ninety-four]] years old.",
        "Call [[(617) 555-0142]] or [[+44 20 7946 0958]], or write to [[j.doe@example.org]].",
        "See [[https://portal.example.org/p/8812]] from [[10.4.22.187]].",
        "SSN [[123-45-6789]], account [[AC-20391]], plate [[7KLM482]].",
        "She lives at [[42 Larkspur Lane]], [[Dayton]], [[OH]] [[45402]].",
        "DISPATCHED TO [[1180 N HIGH ST APT 3C]] FOR A FALL.",
        "Policy no. [[ZUA 9981 2210]] is active.",
        "Ceftriaxone ([[3/4]]-[[3/10]]) was given through a line placed [[4/5]].",
        "[[Mabel Orr]], [[94]], had a party for her [[ninety-fourth]] birthday.",
        "My member number is [[four four seven one two]].",
        "She was referred to [[Advanced Pain Specialists]] by the Pain Clinic.",
        "Transferred from [[St. Mary's Medical Center]] to [[Maple Grove Nursing Home]].",
        "He did therapy at [[Peak Motion]] and works for [[Two Men and a Truck]].",
        "EMPLOYER: [[SOUTHERN POWER AND LIGHT]]",
        "my son works at [[family fare]] now and lives in [[fall river]]",
        "The dose was changed per [[JB]] and she will call in 2 weeks. -[[db]]",
        "Intubated [[3/4]] for sepsis. Pain 4/10. Last BM [[3/3]].",
        "The door code [[4419]] and conf # [[88]] were given.",
        "Remitido por la Dra. [[Nieves Etxeberria]] el [[3 de marzo de 2021]] por enfermedad de Crohn.",
        "Se informa a su [[hija]] [[Pilar]] en el teléfono [[612 345 678]].",
    ],
)
def test_identifiers_are_masked_and_nothing_else(marked_text):
    assert_masks_exactly(marked_text)


@pytest.mark.parametrize(
    "text",
    [
        "Foley catheter placed. History of Parkinson disease, Crohn's disease and Bell's palsy.",
        "There is a 3/6 systolic murmur. Pain 7/10. Strength 4/5. Take 1/2 tablet.",
        "Metformin 1000 mg BID, heparin 25000 units, vitamin D 50,000 IU, Norco 5/325.",
        "BP 120/80, HR 92, T 101 F, SpO2 94%. Platelets 145000, BNP 1950, HbA1c 7.2%, WBC 11.4.",
        "G3P2012 at 28w2d. pT2N1M0, 2/14 lymph nodes. E11.65. BiPAP 12/5. Fracture of the 5th rib.",
        "At 1400 head CT was normal. There is 2 mm ST depression.",
        "BRIEF HOSPITAL COURSE\nSeen in the Emergency Department and referred to Cardiology.",
        "Sedation with Versed and Fentanyl in the Operating Room. She lives in assisted living.",
        "He needs therapy at least twice a week, per PT. No Known Allergies.",
        "Murphy's sign is negative. Glasgow Coma Scale 15. She may need 2 more days.",
    ],
)
def test_clinical_text_survives(text):
    assert mask_text(text) == text


def test_header_values_are_masked_in_any_case_and_punctuation():
    marked_text = "[[Fever]] is better. [[FEVER]] has no fever. Noted [[48]]-[[21]] today."
    assert_masks_exactly(marked_text, ["Fever", "004821"])


def test_escapes_do_not_hide_a_name():
    masked = mask_text("Seen today.\\nDr. Mu&#241;oz agrees.<br>Wife&nbsp;Rose called.")
    assert not any(part in masked for part in ("Mu", "oz", "Rose"))


def test_fragments_are_judged_without_context():
    expected = {
        "Graves": "******",
        "Graves disease": "Graves disease",
        "chest pain": "chest pain",
        "zqxwv": "*****",
    }
    assert mask_fragments(list(expected), (), "en") == expected


@pytest.mark.parametrize(
    ("file_name", "min_recall"),
    [
        ("development.txt", 0.97),
        ("development_2.txt", 0.94),
        ("development_3.txt", 0.94),
        ("development_4.txt", 0.92),
        ("development_5.txt", 0.97),
        ("development_6.txt", 0.95),
    ],
)
def test_development_notes_keep_their_recall(file_name, min_recall):
    notes = read_development_notes(file_name)
    assert sum(count_masked(*note) for note in notes) / sum(len(spans) for _, spans in notes) >= min_recall


_PIECES = [
    "works at ",
    " and ",
    " 4th",
    "Peak Motion",
    "Dr. ",
    "Smith",
    "3/14",
    "/2024",
    "May ",
    "93",
    " yo",
    "MRN ",
    "@x.org",
    "\\n",
    "&amp;",
    "é",
    "e\u0301",
    "😀",
]


@given(
    st.lists(st.sampled_from([*_PIECES, *string.punctuation, " ", "\n"]) | st.text(max_size=3)).map("".join)
)
def test_identifiers_are_ordered_disjoint_and_in_range(text):
    identifiers = find_identifiers(text)
    offsets = [0, *(offset for start, end, _ in identifiers for offset in (start, end)), len(text)]
    assert offsets == sorted(offsets)
    assert len(mask_identifiers(text, identifiers)) == len(text)
