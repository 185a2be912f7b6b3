import textwrap
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream.text.tokenizer import tokenize


@pytest.mark.parametrize(
    "marked",
    [
        pytest.param("No fever. |Has a cough.", id="full stop"),
        pytest.param("Seen by Dr. Lee for 2.5 mg p.o. daily.", id="abbreviations"),
        pytest.param("1.No pneumothorax\n|2. Pneumonia", id="numbered list"),
        pytest.param("no fever\n|cough\n|no rash", id="short lines"),
        pytest.param("she develops fever or\nvomiting", id="line stops on a conjunction"),
        pytest.param(
            "The patient came in for a routine visit this afternoon and reports chest\npain.", id="full line"
        ),
        pytest.param(
            "NO SIGN OF PNEUMOTHORAX, PLEURAL\nEFFUSION OR EDEMA. |MILD ATELECTASIS.", id="capitals"
        ),
        pytest.param("NO PNEUMOTHORAX\n|RIGHT LOWER LOBE PNEUMONIA", id="list in capitals"),
        pytest.param("Chest pain: denies\n|cough: reports", id="answers"),
        pytest.param("Chest pain\tdenies\t\n|Cough\treports", id="columns"),
        pytest.param("Taken to the OR\n|No bleeding", id="acronym like a conjunction"),
        pytest.param("There is no MR. |Mr. Lee has E. coli.", id="acronym like a title"),
        pytest.param('She said "no fever." |Cough persists.', id="closing quote"),
        pytest.param("Pt. is neg. for fever. |cough persists.", id="clinical abbreviations"),
        pytest.param("La Dra. Ruiz no observa signos de\nneumonía. |¿Fiebre? |No.", id="Spanish"),
    ],
)
def test_splits_at_expected_boundaries(marked):
    tokens = tokenize(marked.replace("|", ""))
    actual = [tokens.text[tokens.starts[a] : tokens.ends[b - 1]] for a, b in pairwise(tokens.sentences)]
    assert actual == [sentence.strip() for sentence in marked.split("|")]


PROSE = (
    "The patient came to the clinic this morning and denies chest pain, palpitations, shortness of breath "
    "or leg swelling. She walks two miles every day without stopping. Her last colonoscopy showed several "
    "small polyps, which were removed."
)


@pytest.mark.parametrize("case", [str, str.upper, str.lower], ids=["as written", "capitals", "lower case"])
@pytest.mark.parametrize("width", [40, 50, 60, 72, 80, 100, 132])
def test_hard_wrapping_preserves_boundaries(case, width):
    wrapped = textwrap.fill(case(PROSE), width)
    assert tokenize(wrapped).sentences.tolist() == tokenize(PROSE).sentences.tolist()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["No", "of", "Dr", "A", "1", *".,:)(-? \n\t"])).map("".join))
def test_sentences_partition_the_tokens(text):
    tokens = tokenize(text)
    assert (tokens.sentences[0], tokens.sentences[-1]) == (0, len(tokens))
    assert all(start < end for start, end in pairwise(tokens.sentences))
