"""Train and score one tagger per grid setup.

Each output file is named by a hash of its inputs, so an interrupted study resumes, a larger grid reuses a
smaller one's results, and changed notes invalidate cached scores.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chartstream.embeddings.brown_training import train_brown_clusters
from chartstream.embeddings.corpus import Corpus
from chartstream.embeddings.files import write_lines
from chartstream.embeddings.settings import Settings
from chartstream.embeddings.train import train_vectors
from chartstream.experiments.embeddings_grid import Setup, Vectors
from chartstream.experiments.embeddings_tags import ExternalPosTagger
from chartstream.records.base import VersionedRecord
from chartstream.records.notes import Note
from chartstream.training.config import Recipe, Tables
from chartstream.training.datasets import read_corpus
from chartstream.training.trainer import score_recipe


class Run(VersionedRecord, frozen=True):
    """Exact-span F1 on the development notes, from 0 to 1."""

    setup: Setup
    seed: int
    f1: float
    by_label: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Study:
    """`recipe` supplies the annotated notes, the schedule, and the lexicons of the "lexicon" layer."""

    output_directory: Path
    recipe: Recipe
    corpora: Mapping[str, Corpus]
    cluster_count: int
    parts_of_speech: ExternalPosTagger | None = None

    def run(self, setup: Setup, seed: int) -> Run:
        """Train and score the tagger for `setup` and `seed`, or load its cached scores."""
        tagger = self.parts_of_speech if setup.layer == "parts of speech" else None
        tables = self._build_tables(setup)
        cache_inputs = (
            self._notes_digest,
            self.recipe.shape,
            self.recipe.schedule,
            [path.name for path in (*tables.vectors, tables.brown) if path],
            [path.read_bytes() for path in tables.lexicons],
            tagger and tagger.command,
        )
        path = self._prepare_path("runs", f"{_compute_digest((setup, seed, cache_inputs))}.json")
        if not path.exists():
            shape = replace(self.recipe.shape, characters=setup.characters, parts_of_speech=bool(tagger))
            schedule = replace(self.recipe.schedule, seed=seed)
            scores = score_recipe(replace(self.recipe, shape=shape, tables=tables, schedule=schedule), tagger)
            by_label = {label: each.exact.f1 for label, each in scores.by_label.items()}
            write_lines(path, [msgspec.json.encode(Run(setup, seed, scores.exact.f1, by_label)).decode()])
        return msgspec.json.decode(path.read_bytes(), type=Run)

    def ensure_vector_files(self, vectors: Vectors) -> tuple[Path, ...]:
        """Return one vector file per method, training those that are not cached."""
        paths = []
        for method in vectors.methods:
            settings = Settings(method, vectors.size, vectors.window)
            digest = _compute_digest((self._corpus_digests[vectors.corpus], settings))
            paths.append(
                self._prepare_path("tables", f"{method}-{vectors.size}-{vectors.window}-{digest}.txt.gz")
            )
            if not paths[-1].exists():
                train_vectors(self.corpora[vectors.corpus], settings).write(paths[-1])
        return tuple(paths)

    def _ensure_brown_file(self, corpus: str) -> Path:
        path = self._prepare_path(
            "tables", f"brown-{self.cluster_count}-{self._corpus_digests[corpus]}.txt.gz"
        )
        if not path.exists():
            train_brown_clusters(self.corpora[corpus], self.cluster_count).write(path)
        return path

    def _build_tables(self, setup: Setup) -> Tables:
        if setup.vectors is None:
            return Tables()
        return Tables(
            vectors=self.ensure_vector_files(setup.vectors),
            brown=self._ensure_brown_file(setup.vectors.corpus) if setup.layer == "brown" else None,
            lexicons=self.recipe.tables.lexicons if setup.layer == "lexicon" else (),
        )

    def _prepare_path(self, subdirectory: str, name: str) -> Path:
        (self.output_directory / subdirectory).mkdir(parents=True, exist_ok=True)
        return self.output_directory / subdirectory / name

    @cached_property
    def _notes_digest(self) -> str:
        annotated = map(read_corpus, (*self.recipe.train, *self.recipe.dev))
        return _compute_digest([[(note.text, note.entities) for note in notes] for notes in annotated])

    @cached_property
    def _corpus_digests(self) -> dict[str, str]:
        return {name: _compute_digest((each.words, each.tokens.data)) for name, each in self.corpora.items()}


def iter_unlabelled_texts(notes: Iterable[Note], labelled: Iterable[Note]) -> Iterator[str]:
    """Yield the texts of active `notes`, excluding `labelled` ones, which would leak into the corpus."""
    excerpts = {note.id: note.text for note in labelled}
    for note in notes:
        if note.status == "active" and not (note.id in excerpts and excerpts[note.id] in note.text):
            yield note.text


def _compute_digest(value: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(value)).hexdigest()[:16]
