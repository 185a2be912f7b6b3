"""The document pass on synthetic scores: [text] is a confident entity, and {text} a marginal one."""

import re

import numpy as np
import pytest

from chartstream.ner.config import DecodingBiases, NetworkConfig, TaggerConfig
from chartstream.ner.decoder import Decoder
from chartstream.text.tokenizer import tokenize

CASES = {
    "repeat": ("[heart block] and heart block, but heart rate", ["heart block", "heart block"]),
    "repeat_in_another_case": ("[Zolvex] then zolvex", ["Zolvex", "zolvex"]),
    "short_words_keep_their_case": ("[AS] as before", ["AS"]),
    "longer_entity_is_kept": ("[pain] and [chest pain]", ["pain", "chest pain"]),
    "abbreviation": ("[mitral valve prolapse] (MVP). MVP is mild", ["mitral valve prolapse", "MVP", "MVP"]),
    "abbreviation_with_symbols": ("[5-fluorouracil] (5-FU); 5-FU", ["5-fluorouracil", "5-FU", "5-FU"]),
    "parenthetical_is_not_an_abbreviation": ("[prolapse] (ECHO). ECHO again", ["prolapse"]),
    "abbreviation_of_no_entity": ("care team (CT). Ask the {CT}", []),
}


@pytest.mark.parametrize(("marked", "expected"), CASES.values(), ids=CASES)
def test_document_pass_propagates_labels(marked, expected):
    tokens = tokenize(re.sub(r"[][{}]", " ", marked))
    scores = np.tile(np.float32([1, 0, -1]), (len(tokens), 1))
    for match in re.finditer(r"\[.*?]|{.*?}", marked):
        inside = np.flatnonzero((tokens.starts > match.start()) & (tokens.starts < match.end()))
        scores[inside[0], 1] = scores[inside[1:], 2] = 9 if match[0][0] == "[" else 2
    biases = DecodingBiases(repeat=3.0, abbreviation=8.0)
    config = TaggerConfig(
        labels=("thing",), shape=NetworkConfig(), biases=biases, transitions=[[0.0] * 3] * 3
    )
    entities = Decoder(config).decode_entities(tokens, np.int32([0, len(tokens)]), scores).entities
    assert [entity.text for entity in entities] == expected


def test_expected_f1_decreases_with_uncertain_predictions():
    def compute_expected_f1(*entity_scores):
        tokens = tokenize(" ".join("abcdefgh"[: len(entity_scores)]))
        scores = np.float32([[0, each, -20] for each in entity_scores])
        config = TaggerConfig(
            labels=("thing",), shape=NetworkConfig(), biases=DecodingBiases(), transitions=[[0.0] * 3] * 3
        )
        return Decoder(config).decode_entities(tokens, np.int32([0, len(tokens)]), scores).expected_f1

    confident_f1 = compute_expected_f1(9, 9, 9, 9, -9, -9, -9, -9)
    assert confident_f1 > 0.95
    assert compute_expected_f1(9, 9, 0.2, 0.2, -9, -9, -9, -9) < confident_f1 - 0.05
    assert compute_expected_f1(9, 9, 9, 9, -0.2, -0.2, -0.2, -0.2) < confident_f1 - 0.1
