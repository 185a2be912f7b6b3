import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.text.tokenizer import tokenize


def split_words(text):
    tokens = tokenize(text)
    return [tokens.get_word(index) for index in range(len(tokens))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("HbA1c 7.2%, 500mg", ["HbA1c", "7.2", "%", ",", "500", "mg"], id="numbers"),
        pytest.param("1.No fever", ["1", ".", "No", "fever"], id="list number"),
        pytest.param("\ufeffa\u00a0b😀c", ["a", "b", "😀", "c"], id="invisible characters and emoji"),
        pytest.param("", [], id="empty"),
    ],
)
def test_splits_into_expected_tokens(text, expected):
    assert split_words(text) == expected


@given(st.text())
def test_tokens_are_ordered_and_preserve_ascii_alphanumerics(text):
    tokens = tokenize(text)
    assert (tokens.starts < tokens.ends).all()
    assert (tokens.ends[:-1] <= tokens.starts[1:]).all()
    kept = [
        character for character in "".join(split_words(text)) if character.isascii() and character.isalnum()
    ]
    assert kept == [character for character in text if character.isascii() and character.isalnum()]


@given(st.text())
def test_sentences_partition_the_tokens(text):
    tokens = tokenize(text)
    assert tokens.sentences[0] == 0
    assert tokens.sentences[-1] == len(tokens)
    assert (tokens.sentences[:-1] < tokens.sentences[1:]).all()


def test_only_norm_hashes_ignore_case_and_accents():
    tokens = tokenize(f"náusea NAUSEA {unicodedata.normalize('NFD', 'Náusea')}")
    assert len(set(tokens.norm_hashes)) == 1
    assert len(set(tokens.orth_hashes)) == 3


@pytest.mark.parametrize("pair", ["rash rashes", "headache headaches", "allergy allergies", "virus viruses"])
def test_singular_and_plural_share_stem_hash(pair):
    singular, plural = tokenize(pair).stem_hashes
    assert singular == plural


def test_each_line_ending_counts_as_one_newline():
    assert list(tokenize("a b\r\nc\rd\ne\r\n\r\nf").newline_counts) == [2, 0, 1, 1, 1, 2]
