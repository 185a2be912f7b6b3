"""Build the shipped lexicon and model of a language: python -m recipes.deid en es"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chartstream.deid.allow_list import get_levels, get_name_levels, is_allowed_word
from chartstream.deid.analysis import INITIAL, LOWER_CASE, PUNCTUATION, TITLE_CASE, AnalyzedText, analyze_text
from chartstream.deid.features import extract_features
from chartstream.deid.identifiers import IdentifierType
from chartstream.deid.lexicon import FREQUENCY, TOPONYM, Lexicon
from chartstream.deid.patterns import find_pattern_identifiers
from chartstream.deid.word_groups import DATA_DIRECTORY, Group
from chartstream.text.tokenizer import tokenize
from recipes.deid import sources
from recipes.deid.lexicon import build_lexicon
from recipes.deid.notes import NoteGenerator, TrainingNote
from recipes.deid.trainer import UNKNOWN_TAG, Example, train_model

# Rare words are sometimes hidden from the lexicon, so that the model learns to judge unlisted words.
_HIDDEN_WORD_RATE = 0.12
_PLACEHOLDER = re.compile(r"(?i)\b(?:abcd?|xyz|mm/dd/yyyy|dd/mm/yyyy)\b")


def _get_entity_texts(notes: list[dict]) -> list[str]:
    texts = (note["text"][each["start"] : each["end"]] for note in notes for each in note["entities"])
    return [text for text in texts if len(text) < 60 and "\n" not in text]


def prepare_english() -> tuple[Lexicon, Iterator[TrainingNote]]:
    labelled = sources.read_notes(sources.LABELS / "train.jsonl")
    unlabelled = sources.read_notes(sources.LABELS / "unlabelled.jsonl")
    entity_texts = _get_entity_texts(labelled)
    # ACI-Bench is left out of the lexicon, since it repeats its patients' names.
    note_texts = [note["text"] for note in (*unlabelled, *labelled) if note["source"] != "aci_bench"]
    generator = NoteGenerator("en", entity_texts, seed=0)

    def iter_notes() -> Iterator[TrainingNote]:
        written = [note for note in labelled if note["source"] not in ("mtsamples", "tcga_pathology")]
        for note in (*labelled, *written):
            yield generator.insert_surrogates(
                note["text"], [(each["start"], each["end"]) for each in note["entities"]]
            )
        for _ in range(8000):
            yield generator.generate_note()

    return build_lexicon("en", entity_texts, note_texts), iter_notes()


def prepare_spanish() -> tuple[Lexicon, Iterator[TrainingNote]]:
    meddocan = [*sources.read_meddocan("train"), *sources.read_meddocan("dev")]
    # SPACCC has MEDDOCAN's cases under another split, so only those in MEDDOCAN's training split are read.
    training_ids = {note["id"] for note in sources.read_notes(sources.DATA / "deid/meddocan/train.jsonl.gz")}
    spaccc = sources.read_notes(sources.DATA / "ner/spaccc/train.jsonl.gz")
    entity_texts = _get_entity_texts(
        [note for note in spaccc if note["id"].removeprefix("es-") in training_ids]
    )
    generator = NoteGenerator("es", entity_texts, seed=0)

    def iter_notes() -> Iterator[TrainingNote]:
        for text, identifiers in meddocan:
            yield TrainingNote(text, identifiers)
            yield generator.vary_layout(TrainingNote(text, identifiers))
        for _ in range(1500):
            yield generator.generate_note()

    return build_lexicon("es", entity_texts, sources.read_public_texts("text/es_case_reports")), iter_notes()


def build_example(note: TrainingNote, lexicon: Lexicon, rng: np.random.Generator) -> Example:
    text = analyze_text(tokenize(note.text), lexicon)
    matches = find_pattern_identifiers(text)
    is_unreviewed = np.zeros(len(text.tokens), np.bool_)
    for start, end in note.unreviewed:
        is_unreviewed[slice(*text.find_token_range(start, end))] = True
    is_suspect = _find_suspect_tokens(text, is_unreviewed)
    for start, end, *_ in (*matches, *(match.span() for match in _PLACEHOLDER.finditer(note.text))):
        is_suspect[slice(*text.find_token_range(start, end))] = True
    tags = np.where(is_unreviewed & is_suspect, UNKNOWN_TAG, 0).astype(np.int8)
    for identifier in note.identifiers:
        first, last = text.find_token_range(identifier.start, identifier.end)
        tags[first:last] = 2 * identifier.type
        tags[first] -= 1
    is_rare = (get_levels(text.word_classes, FREQUENCY) < 2) & (text.cases >= LOWER_CASE) & (text.groups == 0)
    is_name = (tags + 1) // 2 == IdentifierType.NAME
    is_hidden = is_rare & (rng.random(len(tags)) < _HIDDEN_WORD_RATE * (1 + is_name))
    hidden_hashes = np.where(is_hidden, rng.integers(1 << 62, size=len(tags)), text.tokens.norm_hashes)
    text = replace(
        text,
        tokens=replace(text.tokens, norm_hashes=hidden_hashes),
        word_classes=text.word_classes * ~is_hidden,
        pair_classes=text.pair_classes * ~is_hidden,
    )
    return Example(extract_features(text, matches, lexicon.spelling_weights), tags)


def _find_suspect_tokens(text: AnalyzedText, is_unreviewed: np.ndarray) -> np.ndarray:
    """Flag the unreviewed tokens that could be names or places."""
    name_levels = get_name_levels(text.word_classes)
    is_listed = (name_levels > 0) | (get_levels(text.word_classes, TOPONYM) > 0)
    frequencies = get_levels(text.word_classes, FREQUENCY)
    is_capitalized, is_title_case = text.cases > LOWER_CASE, text.cases == TITLE_CASE
    is_suspect = ~is_allowed_word(text) & (is_listed | is_capitalized)
    is_suspect |= is_title_case & ((frequencies == 0) | (is_listed & (frequencies < 3)) | (name_levels > 1))
    is_suspect |= (name_levels > 1) & (frequencies < 2) & (text.groups == 0)
    is_suspect |= is_title_case & (text.groups & Group.ORGANIZATION != 0)
    is_suspect &= ~np.roll(text.groups & Group.EPONYM != 0, -1) & (text.groups & Group.FUNCTION == 0)
    is_title = text.groups & Group.TITLE != 0
    is_suspect |= np.roll(is_title, 1) | (np.roll(is_title, 2) & np.roll(text.cases == PUNCTUATION, 1))
    is_suspect &= is_unreviewed
    for _ in range(2):
        is_suspect |= is_capitalized & is_unreviewed & (np.roll(is_suspect, 1) | np.roll(is_suspect, -1))
    is_suspect |= (text.cases == INITIAL) & np.roll(is_suspect, -2)
    # The punctuation inside a name, as in "Graves, Lorna".
    return (is_suspect & ~is_title) | (
        (text.cases == PUNCTUATION) & np.roll(is_suspect, 1) & np.roll(is_suspect, -1)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recipes.deid", description=__doc__)
    parser.add_argument("languages", nargs="+", choices=("en", "es"))
    for language in parser.parse_args().languages:
        lexicon, notes = prepare_english() if language == "en" else prepare_spanish()
        lexicon.save(DATA_DIRECTORY / f"lexicon_{language}.npz")
        rng = np.random.default_rng(0)
        examples = [build_example(note, lexicon, rng) for note in notes]
        print(f"{language}: training on {sum(len(example.tags) for example in examples):,} tokens")
        train_model(examples).save(DATA_DIRECTORY / f"model_{language}.npz")


if __name__ == "__main__":
    main()
