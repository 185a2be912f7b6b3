import gzip

import numpy as np
import pytest

from chartstream.concepts import index
from chartstream.concepts.lexicon import Lexicon
from chartstream.concepts.lexicon_files import read_terms
from chartstream.concepts.terms import Term
from chartstream.core.errors import ChartstreamError
from chartstream.records.results import Concept
from tests.concepts.support import format_mrconso_row, write_file
from tests.concepts.support import link_last_entity as link_with_builtin_codes

TABLE = """term\tclass\tid
Crohn's disease\tdisease\tK50
chest pain\tsymptom\tR07
pain\tsymptom\tR52
diabetes\tdisease\tE11
kidney stone\tdisease\tN20
metastasis\tdisease\tC79
COLD\tdisease\tJ44
COPD\tdisease\tJ44
AIDS\tdisease\tB20
MS\tdisease\tG35
MS\tdisease\tI05
multiple sclerosis\tdisease\tG35
CP\tdisease\tG80
iron\tdrug\tDB1
neumonía\tdisease\tJ18
"""
OBO = r"""format-version: 1.2

[Term]
id: DOID:1
name: heart attack ! a comment
synonym: "\"silent\" infarct" EXACT []
synonym: "heart disease" BROAD []

[Term]
id: DOID:2
name: dropsy
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


def link_last_entity(lexicon, marked):
    """Return the concepts that come from `lexicon`, whose systems are not built-in ones."""
    concepts = link_with_builtin_codes(marked, lexicon).concepts
    return tuple(each for each in concepts if each.system not in ("ICD10CM", "RXNORM", "LOINC"))


@pytest.mark.parametrize(
    ("marked", "code"),
    [
        pytest.param("«CHEST\nPAIN»", "R07", id="case and a line break"),
        pytest.param("«Crohn disease»", "K50", id="possessive"),
        pytest.param("«kidney-stones»", "N20", id="hyphen and plural"),
        pytest.param("«metastases»", "C79", id="Latin plural"),
        pytest.param("«neumonia»", "J18", id="accent"),
        pytest.param("«severe left chest pain»", "R07", id="modifiers"),
        pytest.param("«iron 65 mg|m»", "DB1", id="dose"),
        pytest.param("«copd»", "J44", id="acronym in lower case"),
        pytest.param("Has multiple sclerosis (MS). «MS» is stable.", "G35", id="defined"),
        pytest.param("Has MS (multiple sclerosis). «MS» is stable.", "G35", id="short form first"),
        pytest.param("Has chest pain (CP). «CP» is worse.", "R07", id="definition overrides lexicon"),
        pytest.param("Has chronic pancreatitis (CP). «CP» is worse.", None, id="defined as an unlisted term"),
        pytest.param("«MS»", None, id="ambiguous"),
        pytest.param("«diabetes insipidus»", None, id="only a part matches"),
        pytest.param("«cold»", None, id="acronym homograph"),
        pytest.param("«aid»", None, id="acronym is not stemmed"),
        pytest.param("«iron|p»", None, id="another class"),
        pytest.param("«pain in the chest»", "R07", id="word order"),
        pytest.param("«renal calculi»", "N20", id="word synonyms"),
        pytest.param("«Crohn's»", "K50", id="eponym alone"),
        pytest.param("«multiple sclreosis»", "G35", id="typing error"),
        pytest.param("«T2DM»", None, id="a more specific name is not shortened"),
        pytest.param("On Ocrevus for «MS».", "G35", id="resolved by context"),
        pytest.param("«Fe|m»", "DB1", id="paraphrase"),
        pytest.param("«iron|m» (XQ7). Continue «XQ7|m».", None, id="an untagged short form is not defined"),
        pytest.param("«iron|m» («XQ7|m»). Continue «XQ7|m».", "DB1", id="introduced by an entity"),
    ],
)
def test_links_mention_to_expected_code(tmp_path, marked, code):
    lexicon = Lexicon.load(write_file(tmp_path / "terms.tsv", TABLE))
    assert [concept.code for concept in link_last_entity(lexicon, marked)] == ([code] if code else [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param("a.tsv.gz", gzip.compress(b"term\tclass\tid\npain, chest\tsymptom\tR07\n"), id="gzip"),
        pytest.param("a.csv", '\ufeffID,Class,Term\r\n\r\nR07,symptom,"pain, chest"\r\n', id="spreadsheet"),
        pytest.param("a.txt", "Our terms\nterm;class;id\n;;\npain, chest;symptom;R07", id="title"),
    ],
)
def test_reads_table_variants(tmp_path, name, content):
    assert list(read_terms(write_file(tmp_path / name, content))) == [Term("pain, chest", "symptom", "R07")]


def test_obo_yields_non_obsolete_names_and_exact_synonyms(tmp_path):
    terms = read_terms(write_file(tmp_path / "doid.obo", OBO))
    assert [(term.text, term.code) for term in terms] == [
        ("heart attack", "DOID:1"),
        ('"silent" infarct', "DOID:1"),
    ]


def test_umls_selects_by_semantic_type_and_skips_suppressed_rows(tmp_path):
    rows = [
        format_mrconso_row("C0000001", "Potassium"),
        format_mrconso_row("C0000002", "Potassium"),
        format_mrconso_row("C0000003", "Gout", suppressed="O"),
        format_mrconso_row("C0000004", "Pain", language="FRE"),
    ]
    write_file(tmp_path / "MRCONSO.RRF", "".join(rows))
    write_file(
        tmp_path / "MRSTY.RRF", "C0000001|T121|A1|Drug|AT1||\nC0000002|T059|B1|Laboratory Procedure|AT2||\n"
    )
    lexicon = Lexicon.load(tmp_path)
    assert link_last_entity(lexicon, "«potassium|p»")[0] == Concept("C0000002", "Potassium", "UMLS")
    assert link_last_entity(lexicon, "«potassium|m»")[0].code == "C0000001"
    assert link_last_entity(lexicon, "«gout»") == link_last_entity(lexicon, "«pain»") == ()


def test_returns_one_code_per_system(tmp_path):
    lexicon = Lexicon.load(write_file(tmp_path / "a.tsv", "term\tid\ngout\tDOID:13189\ngout\tMESH:D006073\n"))
    assert [concept.system for concept in link_last_entity(lexicon, "«gout»")] == ["DOID", "MESH"]


def test_saved_lexicon_returns_same_codes(tmp_path):
    Lexicon.load(write_file(tmp_path / "terms.tsv", TABLE)).save(tmp_path / "terms.npz")
    assert link_last_entity(Lexicon.load(tmp_path / "terms.npz"), "«pain»") == (Concept("R52", "pain"),)


def test_large_lexicon_is_cached_until_modified(tmp_path, monkeypatch):
    reads = []
    monkeypatch.setattr(index, "read_terms", lambda path: reads.append(path) or read_terms(path))
    path = write_file(tmp_path / "terms.tsv", TABLE + "filler\tdisease\tX\n" * 10_000)
    assert (
        link_last_entity(Lexicon.load(path), "«pain»") == link_last_entity(Lexicon.load(path), "«pain»") != ()
    )
    assert len(reads) == 1
    write_file(path, path.read_text() + "gout\tdisease\tM10\n")
    assert link_last_entity(Lexicon.load(path), "«gout»")[0].code == "M10"
    assert len(list((tmp_path / "cache").rglob("*.npz"))) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("a.tsv", "gout\tdisease\tM10\n", "no header row", id="no header"),
        pytest.param("a.tsv", "term\tclass\tid\n", "contains no term", id="empty"),
        pytest.param(
            "a.csv", "term,class,id\npain, chest,symptom,R07\n", "a.csv:2: more cells", id="unquoted"
        ),
        pytest.param("a.tsv", TABLE.encode("utf-16"), "not UTF-8", id="encoding"),
        pytest.param("a.npz", "gout", "compiled lexicon", id="not compiled"),
        pytest.param(
            "MRCONSO.RRF", format_mrconso_row("C0000001", "Gout") + "C0000002|ENG", "RRF:2", id="truncated"
        ),
    ],
)
def test_invalid_lexicon_raises_error_with_cause(tmp_path, name, content, message):
    with pytest.raises(ChartstreamError, match=message):
        Lexicon.load(write_file(tmp_path / name, content))


def test_order_of_locants_distinguishes_chemicals(tmp_path):
    table = "term\tclass\tid\n2-amino-3-methylpyridine\tchemical\tA\n"
    lexicon = Lexicon.load(write_file(tmp_path / "terms.tsv", table))
    assert link_last_entity(lexicon, "«2-Amino 3-methylpyridine|m»")[0].code == "A"
    assert link_last_entity(lexicon, "«3-amino-2-methylpyridine|m»") == ()


def test_compiled_lexicon_is_reindexed_when_word_rules_change(tmp_path):
    Lexicon.load(write_file(tmp_path / "terms.tsv", TABLE)).save(tmp_path / "terms.npz")
    with np.load(tmp_path / "terms.npz") as arrays:
        outdated = dict(arrays) | {"rules": 0, "hashes": np.arange(len(arrays["hashes"]))}
    np.savez(tmp_path / "terms.npz", **outdated)
    assert link_last_entity(Lexicon.load(tmp_path / "terms.npz"), "«pain»") == (Concept("R52", "pain"),)
