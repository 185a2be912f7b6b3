import pytest

from chartstream import load
from chartstream.assertion.terms import TermCorrector
from chartstream.core.errors import ChartstreamError
from chartstream.sections.detector import SectionDetector
from tests.assertion.case_format import apply_rules, load_rules, parse_case


@pytest.fixture(scope="module")
def components():
    return SectionDetector("en"), TermCorrector("en")


def correct_entities(components, markup):
    case = parse_case(markup)
    return [(each.text, each.label) for each in apply_rules(components, case.text, case.entities).entities]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        pytest.param("«CKD» («HCC»), «COPD (CMS/HCC)»", ["CKD", "COPD"], id="billing marks"),
        pytest.param("«Hepatoma» («HCC»). Has «HCC».", ["Hepatoma", "HCC", "HCC"], id="liver cancer"),
        pytest.param(
            "«Biopsy» | «CPT» | 1\\n«insulin» «TID AC»", ["Biopsy", "insulin"], id="template tokens"
        ),
        pytest.param("Surgeon: Ann «Cushing», MD  Dx: «Gout»", ["Gout"], id="name field"),
        pytest.param("PATIENT: «GRAVES», «LUPE» DOB: 1/2/50", [], id="uppercase name"),
        pytest.param("Patient: «Nausea» since Monday.", ["Nausea"], id="speaker"),
        pytest.param("Drug name: «Insulin Glargine»", ["Insulin Glargine"], id="drug name"),
        pytest.param("Dr. «Parkinson» started «Sinemet».", ["Sinemet"], id="title"),
        pytest.param("Wife «Yasmin» is here. Son «Asthma»", ["Asthma"], id="companion"),
        pytest.param(
            "About «Gout\\nAsthma» is common.\\n«Rash\\tFever»",
            ["Gout", "Asthma", "Rash", "Fever"],
            id="two items",
        ),
        pytest.param("Has N/V/«D». Foot is n/v intact.", ["N", "V", "D"], id="initials"),
        pytest.param("Seen by Dr. «___» for «gout».", ["gout"], id="placeholder"),
    ],
)
def test_names_and_notation_are_not_entities(components, markup, expected):
    assert [text for text, _ in correct_entities(components, markup)] == expected


@pytest.mark.parametrize(
    "markup",
    [
        pytest.param("Vaccines:\\n«Shingles|d» 2020\\nHas «asthma|d»\\nPMH: «flu|d»", id="section"),
        pytest.param("Vaccine | Date\\nShingles | 2020\\n\\nHas «asthma|d» and «flu|d»", id="column"),
    ],
)
def test_disease_under_immunizations_is_a_vaccine(components, markup):
    expected = [("Shingles", "medication"), ("asthma", "diagnosis"), ("flu", "diagnosis")]
    assert correct_entities(components, markup) == expected


def test_site_terms_are_always_or_never_tagged(tmp_path):
    (tmp_path / "terms.txt").write_text(
        "[always Device]\n{rolling,} walker\n[never]\ncough\n[never symptom]\ngout"
    )
    [result] = load(rules=tmp_path)(["Has a cough and gout. No Rolling Walker."])
    assert [(each.text, each.label, each.affirmed) for each in result.entities] == [
        ("gout", "diagnosis", True),
        ("Rolling Walker", "Device", False),
    ]


def test_given_entities_are_not_corrected():
    note = {"text": "COPD (HCC)", "entities": [{"start": 6, "end": 9, "label": "diagnosis"}]}
    assert [each.text for each in load(given_entities=True)([note])[0].entities] == ["HCC"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("[always]\nwalker", "terms.txt:1: unknown group"), ("[never]\n" + "a " * 33, "over 32 tokens")],
)
def test_invalid_terms_report_location_and_cause(tmp_path, content, message):
    (tmp_path / "terms.txt").write_text(content)
    with pytest.raises(ChartstreamError, match=message):
        TermCorrector("en", tmp_path)


@pytest.mark.parametrize(
    "markup",
    [
        "Se suspende el «enalapril|m stopped hist» y se inicia «losartán|m active».",
        "Suspender temporalmente la «metformina|m held» hasta el lunes.",
        "Se solicita «ecografía|p planned» y «hemograma|p planned». La «radiografía|p completed» fue normal.",
        "Pendiente de «colonoscopia|p planned» por la «anemia|d».",
        "Alergia a la «penicilina|m allergen».",
        "Su madre falleció de joven. Tenía «gota|1st» en los pies.",
    ],
)
def test_spanish_cues_assign_status(markup):
    assert parse_case(markup).find_mismatches(load_rules("en")) == []
