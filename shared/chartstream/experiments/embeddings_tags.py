"""Part-of-speech tags from an external program. Only the experiment uses them, never a served model."""

import subprocess
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from chartstream.core.arrays import Int32Array
from chartstream.core.errors import ChartstreamError
from chartstream.ner.token_features import PARTS_OF_SPEECH
from chartstream.text.tokenizer import Tokens, tokenize


class ExternalPosTagger:
    """`command` reads one sentence of space-separated tokens per line, and prints one tag per token."""

    def __init__(self, command: Sequence[str], texts: Iterable[str]) -> None:
        self.command = command
        notes = [tokenize(text) for text in texts]
        lines = "".join(
            " ".join(map(tokens.get_word, range(start, end))) + "\n"
            for tokens in notes
            for start, end in pairwise(tokens.sentences)
        )
        process = subprocess.run(command, input=lines.encode(), capture_output=True, check=False)
        if process.returncode:
            raise ChartstreamError(
                f"{command[0]} exited with status {process.returncode}; check the --pos-tagger command"
            )
        tag_names, tag_indexes = np.unique(process.stdout.split(), return_inverse=True)
        ends = np.cumsum([len(tokens) for tokens in notes])
        if len(tag_indexes) != ends[-1]:
            raise ChartstreamError(f"{command[0]} printed {len(tag_indexes):,} tags for {ends[-1]:,} tokens")
        if len(tag_names) > PARTS_OF_SPEECH:
            raise ChartstreamError(
                f"{command[0]} uses {len(tag_names)} distinct tags; the maximum is {PARTS_OF_SPEECH}"
            )
        by_note = np.split(tag_indexes.astype(np.int32), ends[:-1])
        self._tags = {tokens.text: tags for tokens, tags in zip(notes, by_note, strict=True)}

    def __call__(self, tokens: Tokens) -> Int32Array:
        return self._tags[tokens.text]
