"""Knowledge distillation (Hinton et al. 2015): a teacher labels text for the served student model."""

from collections.abc import Sequence
from random import Random

from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize
from chartstream.training.config import SERVED_HEAD, Augment, DistillationConfig, DistillationCorpus
from chartstream.training.datasets import TrainingDataset, read_notes, take_word_budget
from chartstream.training.model import Model
from chartstream.training.soft_targets import predict_soft_targets
from chartstream.training.teacher import Teacher


def build_distillation_datasets(
    student: Model,
    gold: Sequence[TrainingDataset],
    auxiliary_names: tuple[str, ...],
    config: DistillationConfig,
    seed: int,
) -> list[TrainingDataset]:
    """Train a teacher on `gold`, and return a soft-labelled dataset for each corpus in `config.texts`."""
    texts = [_sample_notes(corpus, seed) for corpus in config.texts]
    teacher = Teacher.from_datasets(student, gold, auxiliary_names, config, seed)
    return [
        TrainingDataset(
            notes,
            SERVED_HEAD,
            corpus.repeat,
            Augment(corpus.capitals, swaps=0),
            predict_soft_targets(teacher, notes),
        )
        for corpus, notes in zip(config.texts, texts, strict=True)
    ]


def _sample_notes(corpus: DistillationCorpus, seed: int) -> list[Note]:
    """Sample notes and assign the unique ids that key soft targets.

    A note is skipped if uppercasing changes its token count, which would misalign the targets.
    """
    texts = [note.text for note in read_notes(corpus.files)]
    notes = (
        Note(id=str(index), text=text) for index, text in enumerate(Random(seed).sample(texts, len(texts)))
    )
    usable = (note for note in notes if 0 < len(tokenize(note.text)) == len(tokenize(note.text.upper())))
    return take_word_budget(usable, corpus.words)
