from hypothesis import given
from hypothesis import strategies as st

from chartstream.text.phrase_matcher import PhraseMatcher
from chartstream.text.tokenizer import tokenize

word_lists = st.lists(st.sampled_from(["chest", "pain", "no", "-"]), max_size=4)


def find_matches(matcher, text):
    return list(zip(*matcher.find_matches(tokenize(text)), strict=True))


@given(
    st.lists(word_lists, max_size=6), st.lists(word_lists).map(lambda lists: [w for ws in lists for w in ws])
)
def test_finds_the_leftmost_longest_phrases(phrases, words):
    expected, start = [], 0
    while start < len(words):
        ends = [end for end in range(start + 1, len(words) + 1) if words[start:end] in phrases]
        if ends:
            expected.append((start, ends[-1], phrases.index(words[start : ends[-1]])))
        start = ends[-1] if ends else start + 1

    assert (
        find_matches(PhraseMatcher.from_phrases([" ".join(phrase) for phrase in phrases]), " ".join(words))
        == expected
    )


def test_stems_match_other_cases_and_plurals():
    matcher = PhraseMatcher.from_phrases(["kidney stone"], match="stem_hashes")
    assert find_matches(matcher, "Two KIDNEY\nstones") == [(1, 3, 0)]
