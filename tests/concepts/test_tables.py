"""The built-in tables, against the publishers' vocabularies and the shipped index."""

import gzip
from collections import defaultdict
from functools import cache

import pytest

from chartstream.concepts import builtin_compiler
from chartstream.concepts.abbreviations import load_abbreviations
from chartstream.concepts.builtin import BuiltinLinker
from chartstream.concepts.builtin_index import load_builtin_index
from chartstream.concepts.complications import load_table_rules
from chartstream.concepts.icd10cm import find_children, load_titles
from chartstream.concepts.semantic_groups import DRUG, PROBLEM, PROCEDURE
from chartstream.concepts.tables import read_table
from tests.support import require_public_data

# https://hl7.org/fhir/R4/observation-vitalsigns.html
FHIR_VITAL_SIGNS = {
    "85353-1": "vital signs",
    "9279-1": "respiratory rate",
    "8867-4": "heart rate",
    "2708-6": "oxygen saturation",
    "8310-5": "body temperature",
    "8302-2": "body height",
    "9843-4": "head circumference",
    "29463-7": "body weight",
    "39156-5": "body mass index",
    "85354-9": "blood pressure",
    "8480-6": "systolic blood pressure",
    "8462-4": "diastolic blood pressure",
}
# RxTerms merges a brand's products, or lists a different one from the product that notes mean.
DIFFERENT_PRODUCTS = {
    "chloraseptic",
    "claritin eye",
    "emend injection",
    "k-phos neutral",
    "polyethylene glycols",
    "pepto-bismol children's",
}


@cache
def read_vocabulary(name):
    """Return each lowercase term's codes."""
    codes_by_term = defaultdict(set)
    with gzip.open(require_public_data(f"data/vocabularies/{name}.tsv.gz"), "rt") as lines:
        for term, _, code, *_ in (line.split("\t") for line in lines):
            codes_by_term[term.lower()].add(code)
    return codes_by_term


def collect_codes(named_entries):
    return {code for _, entry in named_entries for code in entry.codes}


def collect_problem_codes():
    return collect_codes([*builtin_compiler.iter_problem_names(), *builtin_compiler.iter_neoplasm_names()])


@pytest.mark.public_data
def test_every_icd_code_is_published():
    assert collect_problem_codes() - set().union(*read_vocabulary("icd10cm").values()) == set()


def test_every_icd_code_has_no_subdivision():
    rules = load_table_rules()
    replacements = {rule.replacement for code in rules for rule in rules[code]} - {"-", "*"}
    assert [
        code
        for code in {*collect_problem_codes(), *rules, *replacements}
        if code not in load_titles() or find_children(code)
    ] == []


@pytest.mark.public_data
def test_neoplasm_codes_agree_with_the_published_table():
    behaviors = ("malignant primary", "malignant secondary", "in situ", "benign", "unspecified behavior")
    published, compared = read_vocabulary("icd10cm_neoplasm_table"), []
    for head, (site, *_) in read_table("neoplasm_sites"):
        for behavior, code in zip(behaviors, head.split(), strict=True):
            if code != "-" and (prefixes := published.get(f"neoplasm, {site}, {behavior}")):
                compared.append((site, code, code.startswith(tuple(prefixes))))
    assert len(compared) > 150
    assert [(site, code) for site, code, agrees in compared if not agrees] == []


@pytest.mark.public_data
def test_every_rxnorm_code_is_a_published_ingredient():
    published = set().union(*read_vocabulary("rxterms_ingredients").values())
    assert collect_codes(builtin_compiler.iter_drug_names()) - published == set()


@pytest.mark.public_data
def test_no_rxterms_name_gets_another_drugs_code():
    linker = BuiltinLinker()
    linked = {
        name: {concept.code for concept in linker.link_mention(name, DRUG).concepts}
        for name in read_vocabulary("rxterms_ingredients")
    }
    wrong = {
        name for name, codes in linked.items() if not codes <= read_vocabulary("rxterms_ingredients")[name]
    }
    assert sum(map(bool, linked.values())) > 2_500
    assert wrong - DIFFERENT_PRODUCTS == set()


@pytest.mark.public_data
def test_every_loinc_code_is_a_common_test_or_a_fhir_vital_sign():
    names = {code: names[0] for code, names in read_table("loinc")}
    assert names.items() >= FHIR_VITAL_SIGNS.items()
    assert (
        names.keys() - FHIR_VITAL_SIGNS.keys() - set().union(*read_vocabulary("loinc_top2000").values())
        == set()
    )


@pytest.mark.parametrize("domain", [PROBLEM, PROCEDURE])
def test_every_sense_of_an_ambiguous_name_has_a_code(domain):
    linker = BuiltinLinker()
    long_forms = {
        name for senses in load_abbreviations(domain).ambiguous.values() for name in senses.values()
    }
    assert [name for name in long_forms if name and not linker.link_mention(name, domain).concepts] == []


@pytest.mark.slow
def test_shipped_index_matches_the_tables():
    compiled, shipped = builtin_compiler.compile_index(), load_builtin_index()
    is_current = (compiled.domains, compiled.known_word_ids) == (shipped.domains, shipped.known_word_ids)
    assert is_current, "run python -m chartstream.concepts.builtin_compiler"
