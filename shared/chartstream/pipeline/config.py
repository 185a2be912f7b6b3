"""Everything needed to build a pipeline, in a form that can be pickled."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class PipelineConfig:
    """The options of `chartstream.load`, which documents them."""

    model: str | Path = "en"
    lexicons: tuple[Path, ...] = ()
    rules: Path | None = None
    schema: Path | None = None
    with_text: bool = False
    given_entities: bool = False
    target_f1: float | None = None
    disable: frozenset[str] = frozenset()
