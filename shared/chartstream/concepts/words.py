"""Reduces a name to a set of word ids, so that word order, inflection and spelling variants do not matter.

"Renal failure", "failure of the kidneys" and "Failure, Kidney" all have one set, and so one key.
"""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b

from chartstream.concepts.tables import WORD_LISTS, read_table

type WordSet = frozenset[int]

# Increment when a change to this module changes keys, so that compiled lexicons are reindexed.
_RULES_VERSION = 1
_WORD_CACHE_SIZE = 200_000
_WORD_ID_BYTES = 7  # A sum of up to 128 ids fits in an int64.
MAX_WORDS = 60

_STOP_WORDS, _INVARIANT_WORDS = WORD_LISTS["stop words"], WORD_LISTS["invariant"]
_WORD = re.compile(r"\d+(?:\.\d+)?[^\W_]*|[^\W_]+")
_POSSESSIVE_OR_PREFIX = re.compile(
    r"['’]s\b|\b(non|pre|post|anti|hyper|hypo|sub|intra|extra|peri|co)[-‐‑–](?=[a-z])"
    r"|\b(non) |[\u0300-\u036f]"
)
_MIN_STEM_LENGTH, _MAX_SUFFIX_LENGTH = 4, 5
_SUFFIX = re.compile(
    r"(?:ions?|iones|iv[aeo]s?|ic[oa]?s?|ical|e?al(?:es)?|ed|ings?|u[sm]|[aeioy]{1,2}s?|(?<!s)s)$"
)
# "Thrombotic" and "hemolytic" take the s of their nouns, and Spanish "-cion" the t of "-tion".
_ALTERNATING_CONSONANT = re.compile(r"(?<=[oy])t(?=ic[oa]?s?$)|c(?=ion(?:es)?$)")
_ALTERNATING_ENDINGS = ("tic", "tics", "tico", "tica", "ticos", "ticas", "cion", "ciones")
_PHONETIC_RULES = (
    *(("ph", "f"), ("th", "t"), ("rh", "r"), ("ch", "c"), ("qu", "c"), ("k", "c")),
    *(("y", "i"), ("nm", "m")),
)
_SILENT_INITIAL_OR_DOUBLE = re.compile(r"^(?:p(?=n)|e(?=s[cfpt]))|([a-z])(?=\1)")


def split_words(text: str) -> list[str]:
    """Return the words of `text` in lowercase, without accents or possessives. Prefixes join their word."""
    text = text.lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text)
    elif text.replace(" ", "").isalnum() and "non " not in text:
        return text.split()
    elif "'" not in text and "-" not in text and "non " not in text:
        return _WORD.findall(text)
    return _WORD.findall(_POSSESSIVE_OR_PREFIX.sub(r"\1\2", text))


@lru_cache(maxsize=_WORD_CACHE_SIZE)
def compute_stem(word: str) -> str:
    """Strip one suffix and respell phonetically, which also maps British and many Spanish forms to one."""
    if word in _INVARIANT_WORDS or not word.isalpha():
        return word
    if len(word) <= _MIN_STEM_LENGTH:
        is_plural = len(word) == _MIN_STEM_LENGTH and word[-1] == "s" and word[-2] not in "siu"
        return word[:-1] if is_plural else word
    word = word.replace("ae", "e").replace("oe", "e")
    if word.endswith(_ALTERNATING_ENDINGS) and (
        match := _ALTERNATING_CONSONANT.search(word, _MIN_STEM_LENGTH - 1)
    ):
        word = word[: match.start()] + ("s" if match[0] == "t" else "t") + word[match.end() :]
    if suffix := _SUFFIX.search(word, max(len(word) - _MAX_SUFFIX_LENGTH, _MIN_STEM_LENGTH)):
        word = word[: suffix.start()]
    if len(word) > _MIN_STEM_LENGTH:  # Four-letter stems stay equal to four-letter words: "rash", "rashes".
        for spelling, sound in _PHONETIC_RULES:
            if spelling in word:
                word = word.replace(spelling, sound)
        word = _SILENT_INITIAL_OR_DOUBLE.sub("", word)
    return word


def hash_word(word: str) -> int:
    digest = blake2b(word.encode(errors="replace"), digest_size=_WORD_ID_BYTES).digest()
    return int.from_bytes(digest)


@lru_cache(maxsize=_WORD_CACHE_SIZE)
def get_word_ids(word: str) -> tuple[int, ...]:
    """Return the ids that `word` stands for: none for a stop word, and several for a compound."""
    if word in _STOP_WORDS:
        return ()
    stem = compute_stem(word)
    synonyms = _load_synonyms().get(stem)
    return (hash_word(stem),) if synonyms is None else tuple(map(hash_word, synonyms))


def build_word_set(words: list[str]) -> WordSet:
    """Return the ids of `words`, or an empty set if there are over `MAX_WORDS`. The set's sum is its key."""
    if len(words) > MAX_WORDS:
        return frozenset()
    if len(words) == 1 and words[0] != "without":
        return frozenset(get_word_ids(words[0]))
    if "without" in words:
        words = list(_mark_excluded_words(words))
    return frozenset().union(*map(get_word_ids, words))


def compute_key(text: str) -> int:
    """Return the key of `text`, which is 0 if it has no indexable word."""
    return sum(build_word_set(split_words(text)))


@cache
def compute_rules_checksum() -> int:
    """Identify the rules that keys depend on. Stored keys are valid only under the same checksum."""
    rules = (_RULES_VERSION, sorted(_STOP_WORDS), sorted(_INVARIANT_WORDS), _load_synonyms())
    return zlib.crc32(repr(rules).encode())


def _mark_excluded_words(words: list[str]) -> Iterable[str]:
    """Keep "with A without B" apart from "with B without A"."""
    is_excluded = False
    for word in words:
        if word in ("with", "without"):
            is_excluded = word == "without"
        elif is_excluded and word not in _STOP_WORDS:
            yield f"!{compute_stem(word)}"
        else:
            yield word


@cache
def _load_synonyms() -> dict[str, tuple[str, ...]]:
    return {
        compute_stem(synonym): stems
        for head, synonyms in read_table("word_synonyms")
        for stems in [tuple(map(compute_stem, head.split()))]
        for synonym in synonyms
    }
