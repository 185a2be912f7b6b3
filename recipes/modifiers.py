"""Train the modifier link scorer, and write it into the package.

python -m labels.join ../shared/data build/labels
python -m recipes.modifiers ../shared/data build/labels
"""

import argparse
from copy import replace
from pathlib import Path

import numpy as np

from chartstream.core.arrays import jit_compile_fast_math
from chartstream.core.storage import save_arrays
from chartstream.modifiers.columns import END, FIRST, ORIGIN, SYMBOL, WORD
from chartstream.modifiers.features import ALLOWED_TYPES, CANDIDATE, TARGET, extract_features
from chartstream.modifiers.grammar import load_grammar
from chartstream.modifiers.items import build_items, to_span_array
from chartstream.modifiers.scorer import HIDDEN_SIZE, SCORER_PATH, SLOT_COUNT
from chartstream.modifiers.types import MODIFIER_TYPES, SPAN_TYPE_COUNT, TYPE_COUNT, build_type_mask
from chartstream.text.characters import LOWER
from chartstream.text.tokenizer import tokenize
from recipes.modifiers_data import Example, load_training_examples

MIN_FEATURE_COUNT = 4
MAX_FEATURE_COUNT = 32_000
EPOCH_COUNT = 10
LEARNING_RATE = 0.06
FEATURE_DROPOUT = 0.25


def simulate_head(tokens, example: Example) -> np.ndarray:
    """Return the logits of a perfect modifier head, so that training covers the spans that patterns miss."""
    scores = np.zeros((len(tokens), 1 + 2 * SPAN_TYPE_COUNT), np.float32)
    scores[:, 0] = 5
    for modifier in {each for span in example.spans for each in span.modifiers}:
        if (type_index := MODIFIER_TYPES.index(modifier.type)) < SPAN_TYPE_COUNT:
            first, end = tokens.starts.searchsorted([modifier.start, modifier.end])
            scores[first : first + 1, 1 + 2 * type_index] = scores[first + 1 : end, 2 + 2 * type_index] = 10
    return scores


def build_rows(example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's features, its mask of annotated types and its mask of true types."""
    tokens = tokenize(example.text)
    head_scores = simulate_head(tokens, example) if example.has_own_spans else None
    items = build_items(tokens, to_span_array(example.spans), load_grammar(example.language), head_scores)
    if example.hides_words:
        noise = np.random.default_rng(len(example.text)).integers(1 << 62, size=len(tokens))
        is_word = (items[:, ORIGIN] == WORD) & (tokens.character_classes[items[:, FIRST]] >= LOWER)
        items[is_word, SYMBOL] = noise[items[is_word, FIRST]]
        tokens = replace(
            tokens, stem_hashes=np.where(tokens.character_classes >= LOWER, noise, tokens.stem_hashes)
        )
    pairs, of_pairs, of_items = extract_features(
        tokens, items, "es" if example.hides_words else example.language
    )
    starts, ends = tokens.starts[items[:, FIRST]], tokens.ends[items[:, END] - 1]
    true_types: dict[tuple[int, int], int] = {}
    for span in example.spans:
        target = int(ends.searchsorted(span.start, side="right"))
        for each in span.modifiers:
            for candidate in range(
                ends.searchsorted(each.start, side="right"), starts.searchsorted(each.end)
            ):
                true_types[candidate, target] = build_type_mask([each.type])
    labels = np.array(
        [true_types.get((each[CANDIDATE], each[TARGET]), 0) for each in pairs.tolist()], np.int32
    )
    masks = pairs[:, ALLOWED_TYPES] & build_type_mask(example.annotated_types)
    features = np.hstack([of_pairs, *(of_items[role, pairs[:, role]] for role in (CANDIDATE, TARGET))])
    return features[masks > 0], masks[masks > 0], labels[masks > 0]


@jit_compile_fast_math
def run_epoch(rows, masks, labels, order, is_dropped, embeddings, output, biases, squares, rate):
    """Minimize each type's logistic loss, with Adagrad per embedding and plain SGD on the output layer."""
    hidden, gradient = np.zeros(HIDDEN_SIZE, np.float32), np.zeros(HIDDEN_SIZE, np.float32)
    scale = np.float32(1 / (1 - FEATURE_DROPOUT))
    for example in order:
        hidden[:] = 0
        gradient[:] = 0
        for column in range(rows.shape[1]):
            row = rows[example, column]
            if row >= 0 and not is_dropped[example, column]:
                for unit in range(HIDDEN_SIZE):
                    hidden[unit] += scale * embeddings[row, unit]
        for type_index in range(TYPE_COUNT):
            if masks[example] >> type_index & 1:
                logit = biases[type_index]
                for unit in range(HIDDEN_SIZE):
                    logit += max(hidden[unit], 0) * output[type_index, unit]
                error = 1 / (1 + np.exp(-logit)) - (labels[example] >> type_index & 1)
                biases[type_index] -= 0.05 * rate * error
                for unit in range(HIDDEN_SIZE):
                    if hidden[unit] > 0:
                        gradient[unit] += error * output[type_index, unit]
                        output[type_index, unit] -= 0.05 * rate * error * hidden[unit]
        square = np.float32(0)
        for unit in range(HIDDEN_SIZE):
            square += gradient[unit] ** 2 / HIDDEN_SIZE
        for column in range(rows.shape[1] if square > 1e-9 else 0):
            row = rows[example, column]
            if row >= 0 and not is_dropped[example, column]:
                squares[row] += square
                step = np.float32(rate / np.sqrt(squares[row]))
                for unit in range(HIDDEN_SIZE):
                    embeddings[row, unit] -= step * gradient[unit]


def train_scorer(features: np.ndarray, masks: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays that `load_scorer` reads."""
    random = np.random.default_rng(0)
    keys, inverse, counts = np.unique(features, return_inverse=True, return_counts=True)
    by_count = np.argsort(-counts, kind="stable")
    is_kept = np.zeros(len(keys), bool)
    is_kept[by_count[np.unique(keys[by_count] & (SLOT_COUNT - 1), return_index=True)[1]]] = True
    is_kept &= (counts >= MIN_FEATURE_COUNT) & (keys != 0)
    rows = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32)[inverse]
    embeddings = random.normal(0, 0.01, (is_kept.sum(), HIDDEN_SIZE)).astype(np.float32)
    output = random.normal(0, 0.3, (TYPE_COUNT, HIDDEN_SIZE)).astype(np.float32)
    biases, squares = np.full(TYPE_COUNT, -1, np.float32), np.full(len(embeddings), 0.3, np.float32)
    for epoch in range(EPOCH_COUNT):
        is_dropped = random.integers(0, 256, rows.shape, np.uint8) < 256 * FEATURE_DROPOUT
        order, rate = random.permutation(len(rows)), LEARNING_RATE * (1 - epoch / EPOCH_COUNT)
        run_epoch(rows, masks, labels, order, is_dropped, embeddings, output, biases, squares, rate)
    # Most features are rare and end up near zero.
    strongest = np.argsort(-np.linalg.norm(embeddings, axis=1) * np.log1p(counts[is_kept]))[
        :MAX_FEATURE_COUNT
    ]
    strongest = strongest[np.argsort(-counts[is_kept][strongest])]  # Frequent rows share cache lines.
    scale = np.abs(embeddings).max() / 127
    return {
        "keys": keys[is_kept][strongest],
        "embeddings": np.rint(embeddings[strongest] / scale).astype(np.int8),
        "output": output * scale,
        "biases": biases,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("labels_directory", type=Path)
    arguments = parser.parse_args()
    examples = load_training_examples(arguments.data_directory, arguments.labels_directory)
    features, masks, labels = map(np.concatenate, zip(*map(build_rows, examples), strict=True))
    arrays = train_scorer(features, masks, labels)
    save_arrays(SCORER_PATH, arrays)
    print(f"{len(labels):,} pairs, {np.count_nonzero(labels):,} links, {len(arrays['keys']):,} features")


if __name__ == "__main__":
    main()
