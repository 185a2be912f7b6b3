"""Runs components on batches of documents, for `run`, the Python API and each service alike."""

from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Literal, cast

from chartstream.bundles.bundle import Bundle, list_shipped_bundles, load_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.factory import Resources, Stage, build_components, find_unsatisfied
from chartstream.pipeline.inputs import NoteLike, parse_notes
from chartstream.readers.base import ReadOptions
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note
from chartstream.records.results import Result
from chartstream.text.document import Component, Document
from chartstream.text.layout.annotations import restore_entities

_WARM_UP_NOTE = Note(id="warm-up", text="Assessment: No fever. Takes aspirin.")


class Pipeline:
    """Components are built on first use, so a service loads only what its stage needs.

    Args:
        config: Selects the bundle and the options.
        bundle: The bundle that `config.model` names, if it is already open.
    """

    def __init__(self, config: PipelineConfig, bundle: Bundle | None = None) -> None:
        self.config = config
        self.bundle = bundle or load_bundle(config.model)
        self.resources = Resources(config, self.bundle)
        self.get_components = cache(partial(build_components, self.resources))

    def __call__(self, notes: Iterable[NoteLike]) -> list[Result]:
        """Return one result per note, in order.

        Raises:
            ChartstreamError: If a note is invalid. The message gives its index.
        """
        return list(self._iter_results(notes, is_strict=True))

    def pipe(self, notes: Iterable[NoteLike]) -> Iterator[Result]:
        """Yield one result per note, lazily and in order.

        An invalid note gives a `ChartstreamWarning` with its index, and a result whose status is `skipped`.
        """
        return self._iter_results(notes, is_strict=False)

    def process_frame[Frame](
        self,
        frame: Frame,
        *,
        rows: Literal["entities", "notes"] = "entities",
        text_column: str | None = None,
        id_column: str | None = None,
    ) -> Frame:
        """Tag a pandas, Polars or Arrow table of notes, and return the same type of table.

        Invalid rows are reported as in `pipe`.

        Args:
            frame: One note per row. Columns are recognized as in CSV input.
            rows: Whether the output has one row per entity or per note.
            text_column: The text's column, if its name is not recognized.
            id_column: The id's column. Without one, the id is the row's index.
        """
        from chartstream.pipeline.frames import build_frame, iter_note_fields  # Imports pyarrow.

        results = self.pipe(iter_note_fields(frame, text_column, id_column))
        return cast("Frame", build_frame(results, rows, like=frame))

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle as the configuration, so that each worker process loads the bundle once."""
        is_shipped = self.config.model in list_shipped_bundles()
        config = replace(self.config, model=self.config.model if is_shipped else self.bundle.directory)
        return _restore_pipeline, (config, self.bundle.manifest.hash)

    def _iter_results(self, notes: Iterable[NoteLike], *, is_strict: bool) -> Iterator[Result]:
        parsed = parse_notes(
            notes, ReadOptions(given_entities=self.config.given_entities), is_strict=is_strict
        )
        batches = map(self.process_notes, iter_batches(parsed))
        return (self.build_result(document) for documents in batches for document in documents)

    def collect_components(self, last_stage: Stage = Stage.TAGGER) -> dict[str, Component]:
        """Return the components up to `last_stage`, by name and in execution order."""
        stages = (stage for stage in Stage if stage <= last_stage)
        return {name: component for stage in stages for name, component in self.get_components(stage).items()}

    def create_document(self, note: Note) -> Document:
        return Document(note, self.bundle.manifest.language)

    def process_notes(self, notes: Iterable[Note], stages: Iterable[Stage] = Stage) -> list[Document]:
        """Create a document for each note, and process them as one batch."""
        documents = list(map(self.create_document, notes))
        self.process_batch(documents, stages)
        return documents

    def process_batch(self, documents: Sequence[Document], stages: Iterable[Stage] = Stage) -> None:
        """Run the components of `stages` on the active documents, in place.

        Each component takes the whole batch before the next starts, which keeps its tables in the CPU cache.
        """
        for stage in stages:
            for component in self.get_components(stage).values():
                component.process_batch([each for each in documents if each.note.status == "active"])

    def build_result(self, document: Document) -> Result:
        """Build the result, whose offsets refer to the note's text as received."""
        note, sections = document.note, document.get_source_sections()
        if sections and not self.config.with_text:
            sections = self.resources.section_detector.mask_unknown_headings(sections, document.language)
        given_spans = (note.entities or ()) if self.config.given_entities else ()
        return Result(
            id=note.id,
            source=note.source,
            doc_type=note.doc_type,
            patient_id=note.patient_id,
            patient_authority=note.patient_authority,
            time=note.time,
            revision=note.revision,
            status=note.status,
            document_status=note.document_status,
            version_set=note.version_set,
            model=self.bundle.manifest.model,
            cluster=document.cluster,
            coverage=document.coverage,
            sections=sections,
            entities=restore_entities(document.layout, document.entities or (), given_spans),
            text=note.text if self.config.with_text and note.status == "active" else None,
        )

    def warm_up(self, last_stage: Stage = Stage.TAGGER) -> None:
        """Build, validate and compile the components up to `last_stage`, before the first real note."""
        components = self.collect_components(last_stage)
        if unsatisfied := find_unsatisfied(components):
            raise ChartstreamError(
                f"no earlier component assigns what {', '.join(sorted(unsatisfied))} requires"
            )
        document = self.create_document(_WARM_UP_NOTE)
        for component in components.values():
            # Reset, since a schema may have skipped the note.
            document.note = _WARM_UP_NOTE
            component.process_batch([document])


def load(
    model: str | Path = "en",
    *,
    lexicon: str | Path | Sequence[str | Path] | None = None,
    rules: str | Path | None = None,
    schema: str | Path | None = None,
    with_text: bool = False,
    given_entities: bool = False,
    target_f1: float | None = None,
    disable: Iterable[str] = (),
) -> Pipeline:
    """Build a pipeline that is ready to call.

    Args:
        model: A shipped bundle's name, or a bundle directory.
        lexicon: A site's vocabulary file or directory, or several. Their codes override the built-in ones.
        rules: A directory of the site's own cues, headings and terms.
        schema: A schema file that limits notes and entities to a use case.
        with_text: Whether results include the note's text.
        given_entities: Whether to annotate the input's own spans instead of predicting spans.
        target_f1: The minimum estimated F1 of a covered note. Defaults to the bundle's target.
        disable: Names of components to skip. Those that require their output are skipped too.

    Raises:
        ChartstreamError: If the bundle or one of the files is missing or invalid.
    """
    lexicons = [lexicon] if isinstance(lexicon, str | Path) else lexicon or ()
    config = PipelineConfig(
        model=model,
        lexicons=tuple(Path(path).absolute() for path in lexicons if path),
        rules=Path(rules).absolute() if rules else None,
        schema=Path(schema).absolute() if schema else None,
        with_text=with_text,
        given_entities=given_entities,
        target_f1=target_f1,
        disable=frozenset([disable] if isinstance(disable, str) else disable),
    )
    pipeline = Pipeline(config)
    if config.disable and (unsatisfied := find_unsatisfied(pipeline.collect_components())):
        pipeline = Pipeline(replace(config, disable=config.disable | unsatisfied), pipeline.bundle)
    pipeline.warm_up()
    return pipeline


@lru_cache(maxsize=4)
def _restore_pipeline(config: PipelineConfig, bundle_hash: str) -> Pipeline:
    pipeline = Pipeline(config)
    if pipeline.bundle.manifest.hash != bundle_hash:
        raise ChartstreamError(
            f"{config.model} is not the bundle {bundle_hash[:8]} that the pipeline was pickled with"
        )
    pipeline.warm_up()
    return pipeline
