"""Embedding hyperparameters. This module imports no heavy library, so `--help` can show the defaults."""

from dataclasses import dataclass

METHODS = ("fasttext", "skipgram", "cbow", "skipng", "glove")
DEFAULT_MIN_COUNT = 3
DEFAULT_CLUSTER_COUNT = 256
DEFAULT_EPOCHS, DEFAULT_GLOVE_EPOCHS = 10, 50

MAX_SIZE, MAX_WINDOW, MAX_CLUSTERS = 1000, 50, 2000
NEGATIVE_SAMPLE_COUNT = 5


@dataclass(frozen=True)
class Settings:
    """Field names enter the experiment's cache keys, so renaming one invalidates cached vectors."""

    method: str = "fasttext"
    size: int = 100
    window: int = 3
    """The number of context words on each side."""
    epochs: int | None = None
    learning_rate: float = 0.05
    sample: float = 1e-4
    """Words above this relative frequency are subsampled. GloVe caps their weight instead."""
    seed: int = 0
    workers: int = 1
    """Threads update the weights without locks, so only `workers=1` is deterministic."""

    @property
    def epoch_count(self) -> int:
        """`epochs`, or the method's default. GloVe needs more, as it visits each pair once per epoch."""
        return self.epochs or (DEFAULT_GLOVE_EPOCHS if self.method == "glove" else DEFAULT_EPOCHS)

    def compute_learning_rate(self, progress: float) -> float:
        """Return the linearly decayed learning rate at `progress`, from 0 to 1."""
        return self.learning_rate * max(1 - progress, 1e-3)
