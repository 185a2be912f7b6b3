"""Codes that the surrounding text replaces or withholds."""

import pytest
from msgspec.structs import replace

from chartstream.concepts.component import ConceptLinker
from chartstream.text.tokenizer import tokenize
from tests.assertion.case_format import parse_case
from tests.concepts.support import find_codes

COMPLICATIONS = [
    ("1. «Urinary retention|d».\\n2. «BPH|d».", "N40.1"),
    ("1. «Cough».\\n2. «BPH|d».", "N40.0"),
    ("«GI bleed|d» from «diverticulosis|d»", "K57.91"),
    ("«GI bleed|d» from «diverticulosis|d» and «gastric ulcers|d»", "K25.4"),
    ("«Intracranial hemorrhage|d», «gastric ulcer|d»", "K25.9"),
    ("Nasal «bleeding» stopped. Has a «gastric ulcer|d».", "K25.9"),
    ("«Diabetic nephropathy|d» is stable. «Diabetes|d» is controlled.", "E11.21"),
    ("«Diabetic neuropathy|d» and «T1DM|d». «Diabetes|d» is controlled.", "E10.40"),
    ("«Unstable angina|d». Known «CAD|d».", "I25.110"),
    ("«Gangrene|d» due to «Raynaud's syndrome|d»", ""),
    ("«Bowel obstruction|d» and «cholelithiasis|d»", "K80.20"),
    ("incarcerated «incisional hernia|d»", "K43.0"),
]
NEOPLASMS = [
    ("«metastatic papillary carcinoma|d»", "C79.9"),
    ("metastatic poorly differentiated «adenocarcinoma|d»", "C79.9"),
    ("«metastatic melanoma|d»", "C79.9"),
    ("«metastatic papillary thyroid carcinoma|d» in one of five lymph nodes", "C77.9"),
    ("Six lymph nodes positive for «metastatic urothelial carcinoma|d»", "C77.9"),
    ("«metastatic prostate cancer|d»", "C61"),
    ("«metastatic serous carcinoma in the lung|d»", ""),
    ("«bladder carcinoma|d» in situ", "D09.0"),
    ("«melanoma|d», in situ", "D03.9"),
    ("noninvasive «papillary urothelial carcinoma|d»", ""),
    ("invasive and in situ «breast carcinoma|d»", "C50.919"),
    ("Enucleation of the left eye. The «melanoma|d» has spindle cells.", ""),
    ("Excision of a «melanoma|d».", "C43.9"),
    ("«colorectal adenocarcinoma|d»", ""),
    ("«rectosigmoid adenocarcinoma|d»", "C19"),
]
AMBIGUOUS_WORDS = [
    *((f"There is «{word}».", "") for word in ("ulceration", "laceration", "bleeding", "lipomatosis")),
    ("usual «ductal hyperplasia»", ""),
    ("«rectal bleeding»", "K62.5"),
    ("temporary «tamponade|d» with Gelfoam", ""),
    ("pericardial effusion with «tamponade|d»", "I31.4"),
    ("«depressed» ventricular function", ""),
    ("She feels «depressed».", "F32.A"),
    ("It should not be «confused» with the clinical stage.", ""),
    ("The patient is «confused».", "R41.0"),
    ("Breslow 2 mm, «MI|d» = 10 mitoses", ""),
    ("Sections are submitted: «DM|d», distal margin", ""),
    ("Admitted for «MI|d».", "I21.9"),
]
TESTS = [
    ("PSA and «PAP|p» negative", ""),
    ("Last «PAP|p» was normal", "47527-7"),
    ("«Pap|p» was normal", "47527-7"),
    ("MISMATCH REPAIR. «PROTEINS|p» ARE RETAINED", ""),
    ("«protein|p» 6.8", "2885-2"),
    ("derived from hemoximeter «saturations|p»", ""),
    ("«saturations|p» 95% on room air", "2708-6"),
    ("Ordered «HCG|p».", ""),
    ("«HCG|p» qualitative", "2118-8"),
    ("«beta hCG|p» was 1200", "21198-7"),
    ("urine «hCG|p» negative", "2106-3"),
    ("«pulse oximetry|p» 97%", "59408-5"),
    ("«SpO2|p» 97%", "59408-5"),
]


@pytest.mark.parametrize(("marked", "expected"), [*COMPLICATIONS, *NEOPLASMS, *AMBIGUOUS_WORDS, *TESTS])
def test_context_selects_expected_code(marked, expected):
    assert find_codes(marked) == expected


@pytest.mark.parametrize(
    ("marked", "body_site", "expected"),
    [
        ("metastatic «carcinoma|d» in the lung", "lung", ""),
        ("metastatic «carcinoma|d» of the lung", "lung", "C34.90"),
        ("«carcinoma|d» in situ of the cervix", "cervix", "D06.9"),
        ("«laceration|d» of the scalp", "scalp", "S01.01"),
    ],
)
def test_body_site_and_context_select_expected_code(marked, body_site, expected):
    assert find_codes(marked, body_site=body_site) == expected


@pytest.mark.parametrize(
    "annotations", [{"negation": "negated"}, {"negation": "hypothetical"}, {"experiencer": "family"}]
)
def test_complication_that_is_not_affirmed_keeps_the_default_code(annotations):
    case = parse_case("«urinary retention|d» with «BPH|d»")
    complication, condition = case.entities
    linked = ConceptLinker().link_entities(
        tokenize(case.text), [replace(complication, **annotations), condition]
    )
    assert [concept.code for concept in linked[1].concepts] == ["N40.0"]
