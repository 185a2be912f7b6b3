"""Coverage, accuracy and CPU time of concept linking."""

import argparse
import csv
import gc
import json
import random
import statistics
import subprocess
import sys
import zlib
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from benchmarks.harness import DATA, ONE_CORE, ROOT, measure_cpu_seconds, print_table, read_public_records
from chartstream import load
from chartstream.concepts.builtin import BuiltinLinker
from chartstream.concepts.component import ConceptLinker
from chartstream.concepts.lexicon import Lexicon
from chartstream.concepts.semantic_groups import DRUG
from chartstream.pipeline.factory import Stage
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note
from chartstream.records.results import Entity, Modifier
from chartstream.text.tokenizer import tokenize

LABELS = ROOT / "build" / "labels"
VOCABULARIES = DATA / "vocabularies"
SAMPLE_SIZES = {"mtsamples": 255, "tcga_pathology": 45}
SAMPLE_SEED, SAMPLE_CONTEXT_CHARACTERS = 1, 100
MENTION_TYPES = ("diagnosis", "symptom", "named drug", "procedure")
TIME_START_UP = """
import time, chartstream.pipeline.config, chartstream.text.document, chartstream.text.abbreviations
started = time.process_time()
from chartstream.concepts.component import ConceptLinker
ConceptLinker()
print(time.process_time() - started)
"""
TIME_LINKING = "from benchmarks.concepts import time_components; time_components()"


def read_labelled_notes(split):
    if not (LABELS / f"{split}.jsonl").exists():
        sys.exit("the labelled splits are missing: run python -m labels.join ../shared/data build/labels")
    return [json.loads(line) for line in (LABELS / f"{split}.jsonl").read_text().splitlines()]


@cache
def read_held_out_notes():
    """Return the public notes that were not used to write the tables: a quarter of those with no labels."""
    labelled_ids = {note["id"] for note in read_labelled_notes("train")}
    return [
        note
        for note in read_labelled_notes("unlabelled")
        if zlib.crc32(note["id"].encode()) % 4 == 0
        and note["id"] not in labelled_ids
        and note["source"] != "synthea"
    ]


@cache
def tag_held_out_notes():
    texts = [note["text"] for note in read_held_out_notes()]
    return [(text, result.entities) for text, result in zip(texts, load()(texts), strict=True)]


def link_annotated_entities(linker, text, annotations):
    """Link the annotated spans of `text`, with their annotated modifiers."""
    entities = []
    for annotation in annotations:
        start, end = annotation["start"], annotation["end"]
        modifiers = tuple(
            Modifier(each["type"], each["start"], each["end"], text[each["start"] : each["end"]])
            for each in annotation.get("modifiers") or ()
        )
        entities.append(Entity(start, end, text[start:end], annotation["label"], modifiers=modifiers))
    return linker.link_entities(tokenize(text), entities)


def format_coverage(entities):
    """Return the share of each mention type that has a code. A drug is named unless it is a known class."""
    builtin, totals, coded = BuiltinLinker(), Counter(), Counter()
    for entity in entities:
        mention_type = entity.label
        if mention_type == "medication":
            entry = builtin.find_entry(entity.text, DRUG)
            mention_type = "drug class" if entry and entry.is_drug_class else "named drug"
        totals[mention_type] += 1
        coded[mention_type] += bool(entity.concepts)
    return [f"{coded[name] / totals[name]:.1%} of {totals[name]:,}" for name in MENTION_TYPES]


def benchmark_coverage(split):
    linker, notes = ConceptLinker(), read_labelled_notes(split)
    labelled = [link_annotated_entities(linker, note["text"], note["entities"]) for note in notes]
    tagged = [result.entities for result in load()(note["text"] for note in notes)]
    groups = {f"`{split}`, labelled spans": labelled, f"`{split}`, tagged": tagged}
    for source in sorted({note["source"] for note in read_held_out_notes()}):
        pairs = zip(read_held_out_notes(), tag_held_out_notes(), strict=True)
        groups[f"Held-out {source}, tagged"] = [
            found for note, (_, found) in pairs if note["source"] == source
        ]
    groups["All held-out public notes, tagged"] = [entities for _, entities in tag_held_out_notes()]
    rows = [
        (name, len(group), *format_coverage(entity for entities in group for entity in entities))
        for name, group in groups.items()
        if len(group) > 20
    ]
    print_table(("Mentions with a code", "Notes", *MENTION_TYPES), rows)


@cache
def load_mesh():
    return [Lexicon.load(VOCABULARIES / f"{name}.tsv.gz") for name in ("mesh", "mesh_supplementary")]


def iter_bc5cdr_links(split):
    """Yield each mention's label, text, MeSH ids and predicted id. Mentions with no id are skipped."""
    linker = ConceptLinker(load_mesh())
    for note in read_public_records(f"ner/bc5cdr/{split}.jsonl.gz"):
        annotations = [each for each in note["entities"] if each.get("concept", "-1") != "-1"]
        linked = link_annotated_entities(linker, note["text"], annotations)
        for annotation, entity in zip(annotations, linked, strict=True):
            predicted = next((each.code for each in entity.concepts if each.system == "MESH"), None)
            yield entity.label, entity.text, annotation["concept"].split("|"), predicted


def format_scores(outcomes):
    """Return the count, accuracy and precision of outcomes that are True, False or None for no code."""
    counts = Counter(outcomes)
    precision = counts[True] / (counts[True] + counts[False])
    return f"{counts.total():,}", f"{counts[True] / counts.total():.3f}", f"{precision:.3f}"


def benchmark_bc5cdr(split):
    """Score all mentions, then those whose id is still in MeSH, which has changed since 2015."""
    current_codes = {term.code for lexicon in load_mesh() for term in lexicon.iter_terms()}
    outcomes = defaultdict(list)
    for label, _, expected, code in iter_bc5cdr_links(split):
        outcomes[label].append(code and code in expected)
        if not current_codes.isdisjoint(expected):
            outcomes[f"{label}, id still in MeSH"].append(code and code in expected)
    rows = [(name, *format_scores(outcomes[name])) for name in sorted(outcomes)]
    print_table((f"BC5CDR {split}, full MeSH", "Mentions", "Accuracy", "Precision"), rows)


def iter_codiesp_links(split):
    """Yield each contiguous diagnosis mention's text, ICD-10-CM codes and predicted code."""
    linker = ConceptLinker()
    for note in read_public_records(f"ner/codiesp/{split}.jsonl.gz"):
        annotations = [
            each | {"label": "diagnosis"}
            for each in note["entities"]
            if each["label"] == "DIAGNOSTICO" and "fragments" not in each
        ]
        linked = link_annotated_entities(linker, note["text"], annotations)
        for annotation, entity in zip(annotations, linked, strict=True):
            expected = [code.partition(":")[2].upper() for code in annotation["codes"]]
            yield entity.text, expected, entity.concepts[0].code if entity.concepts else None


def benchmark_codiesp(split):
    links = list(iter_codiesp_links(split))
    rows = [
        (
            name,
            *format_scores(
                code and code[:size] in {each[:size] for each in codes} for _, codes, code in links
            ),
        )
        for name, size in (("Exact code", None), ("Three-character category", 3))
    ]
    print_table((f"CodiEsp {split}, diagnoses", "Mentions", "Accuracy", "Precision"), rows)


def time_components():
    """Print the CPU seconds of tagging and linking the first and second halves of MTSamples, from cold."""
    pipeline = load()
    notes = [Note(id=note["id"], text=note["text"]) for note in read_public_records()]
    gc.freeze()  # As `run` does.
    for half in (notes[: len(notes) // 2], notes[len(notes) // 2 :]):
        seconds = Counter()
        for batch in iter_batches(half):
            documents = list(map(pipeline.create_document, batch))
            for stage in Stage:
                for name, component in pipeline.get_components(stage).items():
                    seconds[name] += measure_cpu_seconds(lambda: component.process_batch(documents))  # noqa: B023
        print(json.dumps({name: total / len(half) for name, total in seconds.items()}))


def run_python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=ONE_CORE, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def benchmark_speed():
    rows = []
    for name, line in zip(("First half", "Second half"), run_python(TIME_LINKING).splitlines(), strict=True):
        seconds = json.loads(line)
        linking, tagging = seconds["concepts"], seconds["ner"]
        rows.append((name, f"{linking * 1000:.3f}", f"{tagging * 1000:.2f}", f"{linking / tagging:.2f}"))
    print_table(("MTSamples, in one process", "Linking, ms per note", "Tagging", "Ratio"), rows)
    print(
        f"Start-up: {statistics.median(float(run_python(TIME_START_UP)) for _ in range(3)):.2f} CPU seconds"
    )


def iter_sample_rows(notes):
    """Yield one row per linked mention of `notes`, with all of its codes and their official descriptions."""
    descriptions = {}
    for name in ("icd10cm", "rxterms_ingredients", "loinc_top2000"):
        terms = Lexicon.load(VOCABULARIES / f"{name}.tsv.gz").iter_terms()
        descriptions |= {(term.system, term.code): term.text for term in terms if term.preferred}
    for note, result in zip(notes, load()(note["text"] for note in notes), strict=True):
        text = note["text"]
        for entity in result.entities:
            if concepts := entity.concepts:
                before = text[max(entity.start - SAMPLE_CONTEXT_CHARACTERS, 0) : entity.start]
                after = text[entity.end : entity.end + SAMPLE_CONTEXT_CHARACTERS]
                cells = (
                    *(entity.text, f"{before}[[{entity.text}]]{after}", entity.label, concepts[0].system),
                    " | ".join(each.code for each in concepts),
                    " | ".join(descriptions.get((each.system, each.code), each.term) for each in concepts),
                )
                yield note["source"], [" ".join(cell.split()) for cell in cells]


def write_sample(path, notes):
    """Write randomly drawn linked mentions of `notes` for review, `SAMPLE_SIZES` from each source."""
    rows_by_source = defaultdict(list)
    for source, row in iter_sample_rows([note for note in notes if note["source"] in SAMPLE_SIZES]):
        rows_by_source[source].append(row)
    generator = random.Random(SAMPLE_SEED)
    rows = [
        row for name, size in SAMPLE_SIZES.items() for row in generator.sample(rows_by_source[name], size)
    ]
    generator.shuffle(rows)
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(("mention", "context", "label", "system", "code", "description"))
        writer.writerows(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("coverage", "accuracy", "speed"))
    parser.add_argument("--dev", action="store_true", help="score development splits instead of test splits")
    parser.add_argument("--sample", type=Path, metavar="FILE", help="also write random linked mentions")
    arguments = parser.parse_args()
    if arguments.part in (None, "coverage"):
        benchmark_coverage("blind-calibration" if arguments.dev else "blind-report")
    if arguments.part in (None, "accuracy"):
        benchmark_bc5cdr("dev" if arguments.dev else "test")
        benchmark_codiesp("dev" if arguments.dev else "test")
    if arguments.part in (None, "speed"):
        benchmark_speed()
    if arguments.sample:
        write_sample(arguments.sample, read_held_out_notes())


if __name__ == "__main__":
    main()
