"""Time a tagger with BERT-base's architecture in ONNX Runtime, in int8 on one thread.

Its weights are random, which costs the same and needs no download. It gets one subword per Chartstream token
and tokenization is not timed, so a real model would be slower.
"""

import warnings

import numpy as np

from benchmarks.harness import CACHE, measure_cpu_seconds
from chartstream.text.tokenizer import tokenize

MODEL = CACHE / "bert-base-int8.onnx"
VOCABULARY_SIZE, WIDTH, HEADS, LAYERS, TAGS, WINDOW = 28_996, 768, 12, 12, 9, 128


def measure_bert_seconds(texts):
    import onnxruntime

    if not MODEL.exists():
        _export_model()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(MODEL, options)
    subword_ids = np.concatenate([tokenize(text).norm_hashes for text in texts]) % VOCABULARY_SIZE
    windows = np.resize(subword_ids, (len(subword_ids) // WINDOW, 1, WINDOW))
    session.run(None, {"pieces": windows[0]})
    return measure_cpu_seconds(lambda: [session.run(None, {"pieces": window}) for window in windows])


def _export_model():
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from torch import nn

    layers = [
        nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, activation="gelu", batch_first=True)
        for _ in range(LAYERS)
    ]
    model = nn.Sequential(nn.Embedding(VOCABULARY_SIZE, WIDTH), *layers, nn.Linear(WIDTH, TAGS))
    unquantized = MODEL.with_name("bert-base.onnx")
    CACHE.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, WINDOW, dtype=torch.long),)
        torch.onnx.export(model, example, unquantized, input_names=["pieces"], dynamo=False)
    quantize_dynamic(unquantized, MODEL)
    unquantized.unlink()
