"""A toy NER task with one label, `animal`, that trains in seconds."""

import json
from random import Random

from chartstream.text.tokenizer import tokenize
from chartstream_cli.main import main

ANIMALS = ["dog", "cat", "horse", "goat", "parrot", "rabbit"]
ENGLISH = [
    "She keeps a {} at home and has a cough.",
    "He was bitten by a {} and given amoxicillin.",
    "No {} contact.",
]
SPANISH = ["La paciente fue mordida por un {} en la pierna derecha y acude a urgencias."]


def write_annotated_notes(path, sentences, count):
    random = Random(count)
    with path.open("w") as file:
        for index in range(count):
            animal = random.choice(ANIMALS)
            text = random.choice(sentences).format(animal)
            span = {"start": text.index(animal), "end": text.index(animal) + len(animal), "label": "animal"}
            print(
                json.dumps(
                    {"id": f"{path.stem}-{index}", "source": "farm", "text": text, "entities": [span]}
                ),
                file=file,
            )
    return str(path)


def run_train_command(tmp_path, *options, sentences=ENGLISH, count=30):
    files = (
        write_annotated_notes(tmp_path / "train.jsonl", sentences, count),
        write_annotated_notes(tmp_path / "dev.jsonl", sentences, 5),
    )
    return main(["train", "--train", files[0], "--dev", files[1], "--out", str(tmp_path / "site"), *options])


def predict_mentions(bundle, text):
    return [(entity.text, entity.label) for entity in bundle.tagger.tag_tokens(tokenize(text))]
