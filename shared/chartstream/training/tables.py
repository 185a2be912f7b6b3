"""Build the word table and the gazetteer from a recipe's files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chartstream.concepts.lexicon_files import read_terms
from chartstream.core.arrays import Float32Array, Int64Array
from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.brown import BrownClusters
from chartstream.embeddings.vectors import WordVectors
from chartstream.ner.gazetteer import Gazetteer
from chartstream.ner.headings import HeadingKeywords
from chartstream.ner.word_encoder import CommonWords, WordEncoder
from chartstream.ner.word_features import QUANTIZATION_STEP, UNKNOWN_ROW, WordTable
from chartstream.text.hashing import ABSENT
from chartstream.text.phrase_matcher import PhraseMatcher, hash_phrases
from chartstream.text.tokenizer import tokenize
from chartstream.text.word_keys import compute_word_keys, hash_words
from chartstream.training.config import Tables

_DEFAULT_EMBEDDING_WIDTH = 64
_COMMON_WORD_COUNT = 24_000
_PLAIN_TERM = re.compile(r"\w[\w'./&+-]*(?: [\w'./&+-]+){0,4}")
_QUALIFIER = re.compile(r"\s*[(\[][^)\]]*[)\]]|,? (?:NOS|unspecified)$")


def quantize_embeddings(vectors: Float32Array) -> NDArray[np.int8]:
    quantized: NDArray[np.int8] = np.clip(np.rint(vectors / QUANTIZATION_STEP), -127, 127).astype(np.int8)
    return quantized


def build_word_table(tables: Tables) -> WordTable:
    """Build a table of every word in the vector and cluster files, in file order (frequent first)."""
    blocks = [_read_vectors(path) for path in tables.vectors]
    paths = BrownClusters.read(tables.brown).paths if tables.brown else {}
    clustered, indexes = hash_words(list(paths))
    keys = _deduplicate_keys(np.concatenate([*(keys for keys, _ in blocks), clustered]))
    widths = [vectors.shape[1] for _, vectors in blocks]
    table = WordTable(
        keys,
        np.zeros((len(keys) + 1, sum(widths) or _DEFAULT_EMBEDDING_WIDTH), np.int8),
        np.zeros(len(keys) + 1, np.int32),
    )
    for (block_keys, vectors), end in zip(blocks, np.cumsum(widths), strict=True):
        table.quantized_vectors[table.lookup_rows(block_keys), end - vectors.shape[1] : end] = (
            quantize_embeddings(vectors)
        )
    cluster_ids = np.unique(list(paths.values()), return_inverse=True)[1]
    table.clusters[table.lookup_rows(clustered)] = cluster_ids[indexes] + 1
    return table


def extend_word_table(table: WordTable, texts: Iterable[str]) -> WordTable:
    """Append the new words that occur at least twice in `texts`, initialized as the unknown word."""
    keys, counts = np.unique(
        np.concatenate([compute_word_keys(tokenize(text)) for text in texts]), return_counts=True
    )
    new = keys[(counts > 1) & (table.lookup_rows(keys) == UNKNOWN_ROW)]
    rows = np.concatenate([np.arange(len(table.quantized_vectors)), np.full(len(new), UNKNOWN_ROW)])
    return WordTable(np.concatenate([table.keys, new]), table.quantized_vectors[rows], table.clusters[rows])


def build_gazetteer(paths: Sequence[Path]) -> Gazetteer:
    terms = list(iter_plain_terms(paths))
    texts = [text for text, _ in terms]
    hashes = hash_phrases(texts, "stem_hashes")[0].tolist()
    classes: dict[int, set[str]] = defaultdict(set)
    for phrase, (_, category) in zip(hashes, terms, strict=True):
        classes[phrase].add(category)
    class_set_ids: dict[frozenset[str], int] = {}
    values = [class_set_ids.setdefault(frozenset(classes[phrase]), len(class_set_ids)) for phrase in hashes]
    table = PhraseMatcher.from_phrases(texts, np.array(values, np.int32), "stem_hashes").table
    used = table.values != ABSENT
    return Gazetteer(table.keys[used], table.values[used], len(class_set_ids))


def build_heading_keywords(path: Path) -> HeadingKeywords:
    """Read a lexicon of single words. Classes take priority in their order of first occurrence."""
    terms = list(read_terms(path))
    stem_hashes = tokenize(" ".join(term.text for term in terms)).stem_hashes
    if not terms or len(stem_hashes) != len(terms):
        raise ChartstreamError(f"{path}: tables.headings must list terms of one word each")
    class_names = list(dict.fromkeys(term.category for term in terms))
    return HeadingKeywords(
        stem_hashes, np.array([class_names.index(term.category) for term in terms], np.int32)
    )


def build_common_words(encoder: WordEncoder, texts: Iterable[str]) -> CommonWords | None:
    """Encode the surface forms that occur in the most `texts`. Return None if none occurs in two."""
    document_frequencies: Counter[str] = Counter()
    for tokens in map(tokenize, texts):
        first_indexes = np.unique(tokens.orth_hashes, return_index=True)[1]
        document_frequencies.update(map(tokens.get_word, first_indexes.tolist()))
    words = tokenize(
        " ".join(word for word, count in document_frequencies.most_common(_COMMON_WORD_COUNT) if count > 1)
    )
    if not len(words):
        return None
    return CommonWords.from_encodings(
        words.orth_hashes, encoder.encode_words(words, np.arange(len(words), dtype=np.int32))
    )


def iter_plain_terms(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield (term, class) for terms of up to five words, without qualifiers or index-style inversion."""
    for path in paths:
        for term in read_terms(path):
            text = " ".join(reversed(_QUALIFIER.sub("", term.text).split(", ")))
            if _PLAIN_TERM.fullmatch(text):
                yield text, term.category


def _read_vectors(path: Path) -> tuple[Int64Array, Float32Array]:
    """Read vectors, centered and normalized so that all embedding methods share one scale."""
    embeddings = WordVectors.read(path)
    keys, indexes = hash_words(embeddings.words)
    first_indexes = np.sort(np.unique(keys, return_index=True)[1])
    vectors = embeddings.vectors[indexes[first_indexes]]
    vectors -= vectors.mean(axis=0)
    vectors /= np.sqrt(np.square(vectors).mean(axis=1, keepdims=True)) + 1e-9
    return keys[first_indexes], vectors


def _deduplicate_keys(keys: Int64Array) -> Int64Array:
    return keys[np.sort(np.unique(keys, return_index=True)[1])]
