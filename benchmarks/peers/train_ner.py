"""Trains spaCy's default CNN `ner` from blank, and keeps the epoch that is best on the development notes."""

import json
import random
import sys

import spacy
from spacy.training import Example
from spacy.util import filter_spans, fix_random_seed, minibatch

EPOCHS = 15


def iter_examples(nlp, notes):
    """Yield one example per line, which in MACCROBAT is a sentence."""
    for note in notes:
        document = nlp.make_doc(note["text"])
        spans = [document.char_span(each["start"], each["end"], each["label"]) for each in note["entities"]]
        document.ents = filter_spans([span for span in spans if span])
        start = 0
        for token in document:
            if "\n" in token.text or token.i == len(document) - 1:
                line = document[start : token.i + 1].as_doc()
                yield Example(nlp.make_doc(line.text), line)
                start = token.i + 1


request = json.load(sys.stdin)
fix_random_seed(0)
nlp = spacy.blank("en")
nlp.add_pipe("ner")
train, dev = list(iter_examples(nlp, request["train"])), list(iter_examples(nlp, request["dev"]))
optimizer = nlp.initialize(lambda: train)
best_f1, weights = -1.0, b""
for _ in range(EPOCHS):
    random.shuffle(train)
    for batch in minibatch(train, 32):
        nlp.update(batch, sgd=optimizer, drop=0.2)
    if (f1 := nlp.evaluate(dev)["ents_f"] or 0) > best_f1:
        best_f1, weights = f1, nlp.to_bytes()
nlp.from_bytes(weights).to_disk(request["out"])
print(json.dumps({"dev_f1": best_f1}))
