"""The built-in ICD-10-CM, RxNorm and LOINC codes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream import load
from chartstream.concepts.component import MAX_MENTION_CHARACTERS, ConceptLinker
from chartstream.records.results import Concept, Entity
from chartstream.text.tokenizer import tokenize
from tests.concepts.support import find_codes, link_last_entity

PROBLEMS = {
    "everyday name": ("«heart attack|d»", "I21.9"),
    "unspecified": ("«atrial fibrillation|d»", "I48.91"),
    "NOS beats a manifestation code": ("«pyelonephritis|d»", "N12"),
    "symptom": ("«chest pain»", "R07.9"),
    "type 2 by default": ("«diabetes|d»", "E11.9"),
    "type 1": ("«Type I diabetes mellitus|d»", "E10.9"),
    "type from another mention": ("Has «T1DM|d». Admitted for «DKA|d».", "E10.10"),
    "stated type is kept": ("Not «T1DM|d» but «diabetes|d» type 2.", "E11.9"),
    "type after the span": ("«diabetes mellitus|d», type 1", "E10.9"),
    "stage after the span": ("«CKD|d» stage IIIb", "N18.32"),
    "ICD title only": ("«leptospirosis|d»", "A27.9"),
    "nonessential modifier left out": ("«kyphoscoliosis|d»", "M41.9"),
    "default clause left out": ("«lung abscess|d»", "J85.2"),
    "inverted order": ("«Fibrillation, atrial|d»", "I48.91"),
    "with and without differ": ("«migraine without aura|d»", "G43.009"),
    "with": ("«migraine with aura|d»", "G43.109"),
    "abbreviation inside a name": ("«COPD exacerbation|d»", "J44.1"),
    "primary neoplasm": ("«adenocarcinoma of the sigmoid colon|d»", "C18.7"),
    "secondary neoplasm": ("«liver mets|d»", "C78.7"),
    "metastatic names the primary site": ("«metastatic breast cancer|d»", "C50.919"),
    "in situ": ("«bladder carcinoma in situ|d»", "D09.0"),
    "benign neoplasm": ("«pituitary adenoma|d»", "D35.2"),
    "British spelling": ("«diarrhoea»", "R19.7"),
    "typing error": ("«pnuemonia|d»", "J18.9"),
    "hyper": ("«hyperkalaemia|d»", "E87.5"),
    "hypo": ("«hypokalaemia|d»", "E87.6"),
    "misspelled hypo stays hypo": ("«hypothyriodism|d»", "E03.9"),
    "one letter from both hyper and hypo": ("«hypeothyroidism|d»", ""),
    "look-alike": ("«dysphasia»", "R47.02"),
    "Spanish": ("«insuficiencia renal aguda|d»", "N17.9"),
    "Spanish by spelling": ("«hipotiroidismo|d»", "E03.9"),
    "Spanish abbreviation": ("«EPOC|d»", "J44.9"),
    "preceding word": ("Has pulmonary «hypertension|d»", "I27.20"),
    "several preceding words": ("acute on chronic systolic «CHF|d»", "I50.23"),
    "preceding side": ("severe left «knee pain»", "M25.562"),
    "preceding word on another line": ("Lungs: left\\n«knee pain»", "M25.569"),
    "optional words": ("«mild intermittent nausea»", "R11.0"),
    "acuity contradicts the code": ("chronic «myocardial infarction|d»", ""),
    "unknown adjective": ("«intracranial hypotension-like|d»", ""),
    "no site or behavior": ("«tumor»", ""),
    "no site": ("«mass»", ""),
    "ordinary word": ("«all|d»", ""),
    "the same word as an acronym": ("«ALL|d»", "C91.00"),
    "ambiguous": ("«MS|d»", ""),
    "cue after": ("«MS|d» with a mean gradient of 9", "I05.0"),
    "cue before": ("On Tysabri for «MS|d»", "G35.D"),
    "default sense": ("«CP»", "R07.9"),
    "cue overrides the default": ("spastic «CP|d»", "G80.1"),
    "defined in the note": ("Has chronic pancreatitis (CP). «CP|d» is worse.", "K86.1"),
    "ST depression": ("1 mm ST segment «depression»", ""),
}
DRUGS = {
    "brand": ("«Coumadin|m»", "11289"),
    "salt and form": ("«metoprolol succinate ER|m»", "6918"),
    "dose": ("«lisinopril 10 mg|m»", "29046"),
    "salt that is the ingredient": ("«potassium chloride|m»", "8591"),
    "another salt is another drug": ("«potassium sulfate|m»", ""),
    "combination brand": ("«Percocet|m»", "7804 161"),
    "number in a brand": ("«Tylenol #3|m»", "161 2670"),
    "combination of ingredients": ("«amlodipine/benazepril|m»", "17767 18867"),
    "combination with an unknown part": ("«amlodipine/xyzzy|m»", ""),
    "typing error": ("«lisinipril|m»", "29046"),
    "Spanish": ("«furosemida|m»", "4603"),
    "look-alike 1": ("«hydroxyzine|m»", "5553"),
    "look-alike 2": ("«hydralazine|m»", "5470"),
    "vowel typed for another": ("«hydroxazine|m»", "5553"),
    "one letter from clonidine and from Klonopin": ("«clonipine|m»", ""),
    "unlisted drug one letter from a brand": ("«betaine|m»", ""),
    "unlisted brand with a listed stem": ("«GenTeal|m»", ""),
}
TESTS = {
    "label decides": ("«potassium|p» 3.2", "2823-3"),
    "vital sign": ("«BP|p» 120/80", "85354-9"),
    "optional word": ("«serum creatinine level|p»", "2160-0"),
    "serum by default": ("«glucose|p» 110", "2345-7"),
    "specimen before": ("UA: ketones 1+, «glucose|p» 100", "2349-9"),
    "specimen of another sentence": ("UA was normal. «Glucose|p» 110", "2345-7"),
    "value shows the specimen": ("«WBC|p» 5/hpf", "5821-4"),
    "prothrombin time": ("«PT|p» 13.2, INR 1.1", "5902-2"),
    "physical therapy": ("Referred to «PT|p» for gait", ""),
    "stain, not enzyme": ("«CK 7|p»", ""),
    "peripheral pulses": ("«pulses|p»", ""),
    "not a test": ("«appendectomy|p»", ""),
}
CASES = {
    f"{name}: {key}": case
    for name, cases in (("problem", PROBLEMS), ("drug", DRUGS), ("test", TESTS))
    for key, case in cases.items()
}


@pytest.mark.parametrize(("marked", "expected"), CASES.values(), ids=CASES)
def test_links_mention_to_expected_codes(marked, expected):
    assert find_codes(marked) == expected


@pytest.mark.parametrize(
    ("marked", "annotations", "expected"),
    [
        pytest.param("«pain»", {"body_site": "knee", "laterality": "R"}, "M25.561", id="site and side"),
        pytest.param("«pain»", {"body_site": "RLQ"}, "R10.31", id="abbreviated site"),
        pytest.param("«pain»", {"body_site": "lateral ankle"}, "M25.579", id="position is optional"),
        pytest.param("«pain»", {"body_site": "stump"}, "", id="a general code would drop the site"),
        pytest.param("«pneumonia|d»", {"body_site": "RLL"}, "J18.9", id="the code has no site"),
        pytest.param("«knee pain»", {"laterality": "bilateral"}, "M25.569", id="no bilateral code"),
        pytest.param("«DVT|d»", {"body_site": "LLE"}, "I82.402", id="side inside the site"),
        pytest.param(
            "«carcinoma|d»", {"body_site": "breast", "laterality": "left"}, "C50.912", id="neoplasm"
        ),
        pytest.param("«carcinoma|d»", {"body_site": "margin"}, "", id="unknown neoplasm site"),
        pytest.param("«OA|d»", {"body_site": "knee", "laterality": "left"}, "M17.12", id="irregular side"),
        pytest.param("«heart attack|d»", {"temporality": "historic"}, "I25.2", id="past infarction"),
        pytest.param("«CKD|d»", {"severity": "stage 4"}, "N18.4", id="stage"),
        pytest.param("«pancreatitis|d»", {"acuity": "chronic"}, "K86.1", id="acuity"),
        pytest.param("«MS|d»", {"section": "family_history"}, "G35.D", id="section"),
    ],
)
def test_annotations_select_a_more_specific_code(marked, annotations, expected):
    assert find_codes(marked, **annotations) == expected


@pytest.mark.parametrize(
    ("mention", "classes"),
    [
        ("Eliquis", ("anticoagulant",)),
        ("blood thinners", ("anticoagulant",)),
        ("Hyzaar", ("angiotensin receptor blocker", "diuretic")),
        ("xyzzy", None),
    ],
)
def test_drugs_and_class_names_get_drug_classes(mention, classes):
    assert link_last_entity(f"«{mention}|m»").drug_classes == classes


def test_default_pipeline_attaches_codes():
    [result] = load()(["Type 2 diabetes and hypertension. Takes Coumadin daily. Creatinine 1.2."])
    assert [concept for entity in result.entities for concept in entity.concepts] == [
        Concept("E11.9", "Type 2 diabetes mellitus without complications", "ICD10CM"),
        Concept("I10", "Essential (primary) hypertension", "ICD10CM"),
        Concept("11289", "warfarin", "RXNORM"),
        Concept("2160-0", "creatinine", "LOINC"),
    ]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from([*"()/-'’ \n,.İ²", "pain", "left", "CP", "without", "with", "5 mg", "w/"]),
        max_size=12,
    ),
    st.text(max_size=8),
    st.sampled_from(["diagnosis", "medication", "procedure", "other"]),
)
def test_linking_arbitrary_text_changes_only_the_codes(pieces, suffix, label):
    text = "".join(pieces) + suffix
    [linked] = ConceptLinker().link_entities(tokenize(text), [Entity(0, len(text), text, label)])
    assert (linked.text, linked.label, linked.end) == (text, label, len(text))
    assert all(concept.code and concept.term for concept in linked.concepts)


def test_overlong_mention_has_no_code():
    assert find_codes(f"«{'severe ' * MAX_MENTION_CHARACTERS}pain»") == ""
