"""Write the text of the model-written training notes, which `train --from` rehearses on."""

import gzip
import json

from chartstream.training.fine_tuning import REPLAY_DIRECTORY
from labels.join import LABELS_DIRECTORY

REPLAY_FILE = REPLAY_DIRECTORY / "en.jsonl.gz"


def encode_replay_notes():
    notes = map(json.loads, (LABELS_DIRECTORY / "train" / "written.jsonl").read_bytes().splitlines())
    return "".join(json.dumps({"text": note["text"]}) + "\n" for note in notes).encode()


if __name__ == "__main__":
    REPLAY_FILE.write_bytes(gzip.compress(encode_replay_notes(), mtime=0))
