"""Shared benchmark helpers: public data, timers, isolated peer environments and table output."""

import gzip
import json
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "chartstream" / "peers"
ONE_CORE = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# Each peer has its own virtual environment, since medspaCy needs an older spaCy and NumPy.
PEERS = {
    "spacy": ["spacy==3.8.*", "click"],
    "medspacy": ["medspacy==1.3.*", "numpy<2", "click"],
    "presidio": ["presidio-analyzer==2.2.*", "click"],
}


def read_public_records(relative_path="notes/mtsamples.jsonl.gz"):
    if not (DATA / relative_path).exists():
        sys.exit(f"the public data is missing: ../shared/data/{relative_path}")
    with gzip.open(DATA / relative_path) as lines:
        return [json.loads(line) for line in lines]


def count_words(texts):
    return sum(len(text.split()) for text in texts)


def measure_cpu_seconds(function):
    started = time.process_time()
    function()
    return time.process_time() - started


def run_peer(peer, script, request):
    """Run a script of benchmarks/peers on one core. The request and the response are JSON."""
    python = CACHE / peer / "bin" / "python"
    if not (CACHE / peer / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / peer], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peer]], check=True)
        (CACHE / peer / "installed").touch()
    command = [python, "-W", "ignore", ROOT / "benchmarks" / "peers" / script]
    response = subprocess.run(
        command, input=json.dumps(request), stdout=subprocess.PIPE, text=True, env=ONE_CORE, check=True
    )
    return json.loads(response.stdout.splitlines()[-1])


def run_spacy_ner(texts, *, with_medspacy=False):
    """Run spaCy's CNN `ner`. Return its CPU `seconds`, and each text's `entities` as (start, end, label)."""
    model = CACHE / "maccrobat-ner"
    if not model.exists():
        print("Training spaCy's ner on MACCROBAT, which happens once", file=sys.stderr)
        splits = {split: read_maccrobat(split) for split in ("train", "dev")}
        run_peer("spacy", "train_ner.py", {"out": str(model), **splits})
    request = {"model": str(model), "texts": texts, "with_medspacy": with_medspacy}
    return run_peer("medspacy" if with_medspacy else "spacy", "time_ner.py", request)


def read_maccrobat(split):
    """Read the notes of `split`, keeping the entities that map to our four classes."""
    classes = {
        "Disease_disorder": "diagnosis",
        "Sign_symptom": "symptom",
        "Diagnostic_procedure": "procedure",
        "Therapeutic_procedure": "procedure",
        "Medication": "medication",
    }
    notes = read_public_records(f"ner/maccrobat/{split}.jsonl.gz")
    for note in notes:
        note["entities"] = [
            entity | {"label": classes[entity["label"]]}
            for entity in note["entities"]
            if entity["label"] in classes
        ]
    return notes


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)


def generate_notes(count, words, seed=0):
    """Yield `count` distinct notes of about `words` words, from runs of MTSamples sentences."""
    rng = random.Random(seed)
    sources = [re.split(r"(?<=[.\n])\s", note["text"]) for note in read_public_records()]
    for index in range(count):
        pieces, length = [], 0
        while length < words:
            sentences = rng.choice(sources)
            start, segment_end = rng.randrange(len(sentences)), length + words / 2
            for sentence in sentences[start:]:
                pieces.append(sentence)
                length += len(sentence.split())
                if length >= min(segment_end, words):
                    break
        yield {"id": f"{seed}-{index}", "source": "benchmark", "text": " ".join(pieces)}


def write_jsonl(path, records):
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def time_command(*arguments, out=os.devnull, environment=ONE_CORE):
    """Run `chartstream` in a subprocess, and return its wall time, CPU time and peak memory."""
    started = time.perf_counter()
    with Path(out).open("wb") as output:
        command = [Path(sys.executable).with_name("chartstream"), *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"chartstream {' '.join(map(str, arguments))} failed")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def get_resident_megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
