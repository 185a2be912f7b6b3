"""Fit a vocabulary to lexicons, annotated notes and medical literature."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from chartstream.core.arrays import Float32Array, Int64Array
from chartstream.core.storage import quantize_unit_vectors
from chartstream.features.bags import Bag, build_bag, build_word_bag, compute_idf, is_word
from chartstream.features.space_fit import (
    build_tf_idf_matrix,
    compute_svd_components,
    count_document_frequencies,
)
from chartstream.features.vocabulary import Vocabulary
from chartstream.records.notes import Note
from chartstream.text.characters import LOWER
from chartstream.text.tokenizer import tokenize

# Other labels may mark names or locations, so their words are not treated as medical.
CLINICAL_LABELS = frozenset({"diagnosis", "symptom", "procedure", "medication"})
LEXICON_CLINICAL_FRACTION = 0.25  # The prior for the fraction of a lexicon word's occurrences in entities.

_TOPIC_DIMENSIONS = 64
_MAX_TOPIC_WORDS = 14_000
_MIN_TOPIC_TEXTS = 3
_MIN_DISPLAY_TEXTS = 5
_MAX_DOCUMENT_FRACTION = 0.15
_MAX_TEXT_CHARACTERS = 6_000  # An article's start determines its topic; the rest is methods and tables.


def collect_lexicon_stems(terms: Iterable[str]) -> Int64Array:
    return np.setdiff1d(build_word_bag(tokenize("\n".join(terms))).keys, get_stop_words())


def get_stop_words() -> Int64Array:
    return build_word_bag(tokenize(" ".join(ENGLISH_STOP_WORDS))).keys


def fit_vocabulary(
    lexicon: Int64Array, annotated: Sequence[Note], texts: Iterable[str], seed: int
) -> Vocabulary:
    """Fit a vocabulary of the `lexicon` stems and the words that often occur inside clinical entities.

    Args:
        lexicon: Stem hashes from `collect_lexicon_stems`.
        annotated: Notes whose entities determine each word's clinical fraction.
        texts: The literature from which topics and spellings are derived.
    """
    clinical_fractions = _compute_clinical_fractions(lexicon, annotated)
    bags, lower_case_counts, spellings = _scan_texts(texts)
    keys, frequencies = count_document_frequencies(bags)
    informative = (frequencies >= _MIN_TOPIC_TEXTS) & (
        frequencies <= max(_MAX_DOCUMENT_FRACTION * len(bags), 20)
    )
    keys, frequencies = keys[informative], frequencies[informative]
    medical = np.isin(keys, np.fromiter(clinical_fractions, np.int64))
    weights = compute_idf(frequencies, len(bags))
    topics = compute_svd_components(
        build_tf_idf_matrix(bags, keys, weights * np.where(medical, 1, 0.3)), _TOPIC_DIMENSIONS, seed
    )

    topic_rows = np.flatnonzero(medical)[:_MAX_TOPIC_WORDS]
    topic_stems = keys[topic_rows].tolist()
    stems = topic_stems + sorted(clinical_fractions.keys() - topic_stems)
    fractions: Float32Array = np.array([clinical_fractions[stem] for stem in stems], np.float32)
    # A mostly capitalized word is treated as a name, even if it is the eponym of a disease.
    lower_case_frequencies = np.array([lower_case_counts[stem] for stem in topic_stems])
    displayable = lower_case_frequencies >= np.maximum(_MIN_DISPLAY_TEXTS, frequencies[topic_rows] / 2)
    return Vocabulary(
        stems=np.array(stems, np.int64),
        clinical_fractions=fractions,
        salience=displayable * weights[topic_rows] * (0.1 + fractions[: len(topic_rows)]),
        spellings=[
            spellings[stem] if is_displayable else ""
            for stem, is_displayable in zip(topic_stems, displayable, strict=True)
        ],
        quantized_topics=quantize_unit_vectors(topics[topic_rows]),
    )


def _compute_clinical_fractions(lexicon: Int64Array, annotated: Sequence[Note]) -> dict[int, float]:
    occurrence_counts: Counter[int] = Counter()
    entity_counts: Counter[int] = Counter()
    for note in annotated:
        tokens = tokenize(note.text)
        entity_mask = np.zeros(len(note.text), np.bool_)
        for span in note.entities or ():
            entity_mask[span.start : span.end] |= span.label in CLINICAL_LABELS
        word_mask = is_word(tokens)
        occurrence_counts.update(tokens.stem_hashes[word_mask].tolist())
        entity_counts.update(tokens.stem_hashes[word_mask & entity_mask[tokens.starts]].tolist())
    fractions = {
        stem: (entity_counts[stem] + LEXICON_CLINICAL_FRACTION) / (occurrence_counts[stem] + 1)
        for stem in lexicon.tolist()
    }
    learned = {stem: count / (occurrence_counts[stem] + 1) for stem, count in entity_counts.items()}
    return {stem: fraction for stem, fraction in learned.items() if fraction >= 0.4} | fractions


def _scan_texts(texts: Iterable[str]) -> tuple[list[Bag], Counter[int], dict[int, str]]:
    """Return each text's bag, and each stem's lower-case document frequency and most frequent spelling."""
    bags = []
    lower_case_counts: Counter[int] = Counter()
    orth_counts: Counter[int] = Counter()
    spelling_by_orth: dict[int, tuple[int, str]] = {}
    for text in texts:
        tokens = tokenize(text[:_MAX_TEXT_CHARACTERS])
        bags.append(build_word_bag(tokens))
        lower_case_indexes = np.flatnonzero(
            (tokens.character_classes == LOWER) & (tokens.ends - tokens.starts > 2)
        )
        lower_case_counts.update(build_bag(tokens.stem_hashes[lower_case_indexes]).keys.tolist())
        token_indexes = dict(
            zip(tokens.orth_hashes[lower_case_indexes].tolist(), lower_case_indexes.tolist(), strict=True)
        )
        orth_counts.update(token_indexes.keys())
        for orth_hash in token_indexes.keys() - spelling_by_orth.keys():
            spelling_by_orth[orth_hash] = (
                int(tokens.stem_hashes[token_indexes[orth_hash]]),
                tokens.get_word(token_indexes[orth_hash]),
            )
    return (
        bags,
        lower_case_counts,
        dict(spelling_by_orth[orth_hash] for orth_hash, _ in reversed(orth_counts.most_common())),
    )
