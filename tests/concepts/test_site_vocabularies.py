"""Publishers' formats, and how a site's lexicons combine with each other and with the built-in codes."""

import json

import pytest

from chartstream.concepts.lexicon import Lexicon
from chartstream.core.errors import ChartstreamError
from chartstream.records.results import Concept
from chartstream.runtime.settings import Settings
from chartstream_cli.main import main
from tests.concepts.support import find_codes, format_mrconso_row, link_last_entity, write_file

RXNCONSO = "".join(
    f"{code}|ENG||||||1|1|{code}||RXNORM|{term_type}|{code}|{text}||N|4096|\n"
    for code, term_type, text in [
        (11289, "IN", "warfarin"),
        (202421, "BN", "Coumadin"),
        (9001, "IN", "alphamycin"),
        (9002, "IN", "betamycin"),
        (9003, "BN", "Duomycin"),
    ]
)
RXNREL = (
    "9001||CUI|RN|9003||CUI|tradename_of|1||RXNORM|||||4096|\n"
    "9003||CUI|RB|9002||CUI|has_tradename|2||RXNORM|||||4096|\n"
)
LOINC = """\
"LOINC_NUM","COMPONENT","DefinitionDescription","STATUS","SHORTNAME","LONG_COMMON_NAME","COMMON_TEST_RANK"
"2160-0","Creatinine","Two
lines","ACTIVE","Creat SerPl-mCnc","Creatinine [Mass/volume] in Serum or Plasma","4"
"5631-7","Copper","","ACTIVE","Copper SerPl-mCnc","Copper [Mass/volume] in Serum or Plasma","900"
"5632-5","Copper","","ACTIVE","Copper Ur-mCnc","Copper [Mass/volume] in Urine","3000"
"1-8","Retired test","","DEPRECATED","","Retired test","0"
"""
CONCEPT = """\
concept_id|concept_name|domain_id|vocabulary_id|concept_class_id|standard_concept|concept_code|invalid_reason
35207668|Essential (primary) hypertension|Condition|ICD10CM|3-char billing code||I10|
320128|Essential hypertension|Condition|SNOMED|Disorder|S|59621000|
1310149|warfarin|Drug|RxNorm|Ingredient|S|11289|
19017067|Coumadin|Drug|RxNorm|Brand Name||202421|
7|"Old" gout|Condition|SNOMED|Disorder||1|D
""".replace("|", "\t")
SYNONYMS = "concept_id\tconcept_synonym_name\tlanguage_concept_id\n320128\tPrimary hypertension\t4180186\n"
RELATIONSHIPS = "concept_id_1\tconcept_id_2\trelationship_id\tinvalid_reason\n35207668\t320128\tMaps to\t\n"


def load_table(path, *rows):
    return Lexicon.load(write_file(path, "\n".join(["term,id,system", *rows])))


def test_rxnorm_brand_without_relations_does_not_replace_its_ingredient(tmp_path):
    lexicon = Lexicon.load(write_file(tmp_path / "RXNCONSO.RRF", RXNCONSO))
    assert find_codes("«Coumadin|m»", lexicon) == "11289"
    assert find_codes("«alphamycin 5 mg|m»", lexicon) == "9001"
    assert find_codes("«Duomycin|m»", lexicon) == "9003"


def test_rxnorm_release_maps_a_brand_to_all_its_ingredients(tmp_path):
    write_file(tmp_path / "rrf" / "RXNCONSO.RRF", RXNCONSO)
    write_file(tmp_path / "rrf" / "RXNREL.RRF", RXNREL)
    assert find_codes("«Duomycin|m»", Lexicon.load(tmp_path)) == "9001 9002"


def test_loinc_table_gives_names_and_each_components_commonest_code(tmp_path):
    lexicon = Lexicon.load(write_file(tmp_path / "Loinc.csv", LOINC))
    assert find_codes("«copper level|p»", lexicon) == "5631-7"
    assert find_codes("«urine copper|p»", lexicon) == "5632-5"
    assert find_codes("«retired test|p»", lexicon) == find_codes("«copper|m»", lexicon) == ""


@pytest.mark.parametrize("name", ["", "CONCEPT.csv", "CONCEPT_SYNONYM.csv"])
def test_omop_vocabulary_adds_concept_ids(tmp_path, name):
    write_file(tmp_path / "CONCEPT.csv", CONCEPT)
    write_file(tmp_path / "CONCEPT_SYNONYM.csv", SYNONYMS)
    write_file(tmp_path / "CONCEPT_RELATIONSHIP.csv", RELATIONSHIPS)
    write_file(tmp_path / "VOCABULARY.csv", "vocabulary_id\tvocabulary_name\nRxNorm\tRxNorm\n")
    lexicon = Lexicon.load(tmp_path / name)
    assert link_last_entity("«primary hypertension|d»", lexicon).concepts == (
        Concept("59621000", "Primary hypertension", "SNOMEDCT", 320128, 320128),
        Concept("I10", "Essential (primary) hypertension", "ICD10CM", 35207668, 320128),
    )
    assert link_last_entity("«Coumadin|m»", lexicon).concepts == (
        Concept("11289", "warfarin", "RXNORM", 1310149, 1310149),
    )
    assert find_codes("«old gout|d»", lexicon) == "M10.9"


def test_umls_gives_the_source_codes_of_a_concept(tmp_path):
    rows = [
        format_mrconso_row("C0000001", "Zeta disease", source="ICD10CM|PT|Q99.8"),
        format_mrconso_row("C0000001", "Zeta disorder NOS", source="ICD10CM|HT|Q90-Q99"),
        format_mrconso_row("C0000001", "Omega fever", source="SNOMEDCT_US|PT|123"),
        format_mrconso_row("C0000002", "Gout", source="MSH|MH|D006073"),
        format_mrconso_row("C0000002", "Gouty category", source="ICD10CM|HT|M10"),
    ]
    lexicon = Lexicon.load(write_file(tmp_path / "MRCONSO.RRF", "".join(rows)))
    assert sorted(find_codes("«omega fever|d»", lexicon).split()) == ["123", "C0000001", "Q99.8"]
    assert find_codes("«gout|d»", lexicon) == "C0000002 D006073 M10.9"


def test_first_lexicon_wins_for_its_system_and_others_add_theirs(tmp_path):
    first = load_table(tmp_path / "a.csv", "gout,M1A.9,ICD-10-CM")
    second = load_table(tmp_path / "b.csv", "gout,M10.00,ICD10CM", "gout,G1,LOCAL")
    assert find_codes("«gout|d»", first, second) == "M1A.9 G1"
    assert find_codes("«asthma|d»", first, second) == "J45.909"


def test_site_code_keeps_the_built_in_drug_class(tmp_path):
    entity = link_last_entity("«Coumadin|m»", load_table(tmp_path / "a.csv", "Coumadin,855332,RxNorm"))
    assert (entity.concepts, entity.drug_classes) == (
        (Concept("855332", "Coumadin", "RXNORM"),),
        ("anticoagulant",),
    )


def test_site_code_that_agrees_keeps_the_side(tmp_path):
    rows = ("Pain in knee,M25.56,ICD10CM", "Pain in unspecified knee,M25.569,ICD10CM")
    assert find_codes("left «knee pain»", load_table(tmp_path / "a.csv", *rows)) == "M25.562"


@pytest.mark.parametrize(
    ("mention", "expected"),
    [("hypertension", "I10"), ("pyelonephritis", "N12"), ("type 2 diabetes mellitus", "E11.9")],
)
def test_icd_conventions_apply_to_a_site_table(tmp_path, mention, expected):
    rows = (
        "Essential (primary) hypertension,I10,",
        "(Essential) (primary) hypertension,I10,",
        "Pyelonephritis,N16,",
        "Pyelonephritis NOS,N12,",
        "Type 2 diabetes mellitus without complications,E11.9,",
    )
    assert find_codes(f"«{mention}|d»", load_table(tmp_path / "a.csv", *rows)) == f"{expected} {expected}"


def test_directory_loads_every_lexicon_and_compiles_to_one_file(tmp_path):
    write_file(tmp_path / "site" / "a.csv", "term,id\ngout,A:1\n")
    write_file(tmp_path / "site" / "b.obo", "[Term]\nid: B:1\nname: gout\n")
    write_file(tmp_path / "site" / "notes.txt", "Not a lexicon.\n")
    Lexicon.load(tmp_path / "site").save(tmp_path / "site.npz")
    assert find_codes("«gout|d»", Lexicon.load(tmp_path / "site.npz")) == "A:1 B:1 M10.9"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("notes.txt", "text", "contains no lexicon", id="no lexicon in the directory"),
        pytest.param("CONCEPT.csv", CONCEPT + "1\tcut", "CONCEPT.csv:7: expected 8 cells", id="truncated"),
        pytest.param("CONCEPT.csv", CONCEPT.replace("320128", "x"), "expected an integer", id="bad id"),
        pytest.param("RXNCONSO.RRF", RXNCONSO + "1|ENG", "RRF:6: expected 18 fields", id="truncated RRF"),
    ],
)
def test_invalid_directory_raises_error_with_cause(tmp_path, name, content, message):
    with pytest.raises(ChartstreamError, match=message):
        Lexicon.load(write_file(tmp_path / "site" / name, content).parent)


def test_synonyms_without_concepts_raise_error(tmp_path):
    with pytest.raises(ChartstreamError, match="needs OMOP's CONCEPT"):
        Lexicon.load(write_file(tmp_path / "CONCEPT_SYNONYM.csv", SYNONYMS))


def test_run_uses_every_lexicon_option(tmp_path):
    note = write_file(tmp_path / "note.txt", "The patient has hypertension.")
    options = [
        f"--lexicon={write_file(tmp_path / f'{name}.csv', f'term,id\nhypertension,{name}:1')}"
        for name in "AB"
    ]
    assert main(["run", str(note), *options, "--out", str(tmp_path / "out.jsonl")]) == 0
    [entity] = json.loads((tmp_path / "out.jsonl").read_text())["entities"]
    assert [concept["code"] for concept in entity["concepts"]] == ["A:1", "B:1", "I10"]


def test_lexicon_setting_is_a_path_list():
    settings = Settings.from_environment({"CHARTSTREAM_LEXICON": "/a.tsv:/omop"})
    assert list(map(str, settings.lexicons)) == ["/a.tsv", "/omop"]
