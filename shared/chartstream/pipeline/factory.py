"""The table of components, in execution order. A new pipeline step is one more row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from chartstream.annotation.components import EntityFilter, NoteFilter
from chartstream.annotation.schema import Schema
from chartstream.assertion.classifier import AssertionClassifier
from chartstream.assertion.terms import TermCorrector
from chartstream.bundles.bundle import Bundle
from chartstream.clustering.component import CentroidSnapshot, ClusterAssigner
from chartstream.concepts.component import ConceptLinker
from chartstream.concepts.lexicon import Lexicon, load_lexicons
from chartstream.core.errors import ChartstreamError
from chartstream.coverage.calibration import Calibration
from chartstream.coverage.components import AccuracyEstimator, CoverageScorer
from chartstream.features.component import Featurizer
from chartstream.modifiers.component import ModifierLinker
from chartstream.ner.components import EntityRecognizer, GivenEntities
from chartstream.pipeline.config import PipelineConfig
from chartstream.sections.detector import SectionDetector
from chartstream.text.document import Component


class Stage(IntEnum):
    """The service that runs a component. `run` and the Python API run every stage in turn."""

    FEATURIZER = 1
    CLUSTERER = 2
    TAGGER = 3


@dataclass(frozen=True, eq=False)
class Resources:
    """What components are built from. Each file is loaded on first use."""

    config: PipelineConfig
    bundle: Bundle

    @property
    def language(self) -> str:
        return self.bundle.manifest.language

    @cached_property
    def section_detector(self) -> SectionDetector:
        return SectionDetector(self.language, self.config.rules)

    @cached_property
    def calibration(self) -> Calibration:
        """The bundle's calibration, with the target that is in effect."""
        return self.bundle.calibration.override_target(self.config.target_f1)

    @cached_property
    def schema(self) -> Schema | None:
        return Schema.load(self.config.schema) if self.config.schema else None

    @cached_property
    def lexicons(self) -> tuple[Lexicon, ...]:
        schema_paths = (self.schema.lexicon,) if self.schema and self.schema.lexicon else ()
        return load_lexicons(self.config.lexicons or schema_paths)


class ComponentFactory(NamedTuple):
    """`build` returns None if the configuration does not call for the component."""

    name: str
    stage: Stage
    build: Callable[[Resources], Component | None]


FACTORIES = (
    ComponentFactory("note_filter", Stage.FEATURIZER, lambda r: NoteFilter(r.schema) if r.schema else None),
    ComponentFactory("sections", Stage.FEATURIZER, lambda r: r.section_detector),
    ComponentFactory("features", Stage.FEATURIZER, lambda r: Featurizer(r.bundle.space)),
    ComponentFactory(
        "clusters", Stage.CLUSTERER, lambda r: ClusterAssigner(CentroidSnapshot(0, r.bundle.centroids))
    ),
    ComponentFactory("coverage", Stage.CLUSTERER, lambda r: CoverageScorer(r.bundle.coverage)),
    ComponentFactory(
        "ner",
        Stage.TAGGER,
        lambda r: (GivenEntities if r.config.given_entities else EntityRecognizer)(r.bundle.tagger),
    ),
    ComponentFactory(
        "estimate",
        Stage.TAGGER,
        lambda r: None if r.config.given_entities else AccuracyEstimator(r.calibration),
    ),
    ComponentFactory(
        "terms",
        Stage.TAGGER,
        lambda r: (
            None
            if r.config.given_entities
            else TermCorrector(r.language, r.config.rules, r.bundle.manifest.labels)
        ),
    ),
    ComponentFactory("assertion", Stage.TAGGER, lambda r: AssertionClassifier(r.language, r.config.rules)),
    ComponentFactory("modifiers", Stage.TAGGER, lambda _: ModifierLinker()),
    ComponentFactory("concepts", Stage.TAGGER, lambda r: ConceptLinker(r.lexicons)),
    ComponentFactory("entity_filter", Stage.TAGGER, lambda r: EntityFilter(r.schema) if r.schema else None),
)


def build_components(resources: Resources, stage: Stage) -> dict[str, Component]:
    """Build the components of `stage`, by name and in execution order."""
    names, disabled = [factory.name for factory in FACTORIES], resources.config.disable
    if unknown := sorted(disabled.difference(names)):
        raise ChartstreamError(f"cannot disable {', '.join(unknown)}: the components are {', '.join(names)}")
    enabled = (factory for factory in FACTORIES if factory.stage == stage and factory.name not in disabled)
    built = ((factory.name, factory.build(resources)) for factory in enabled)
    return {name: component for name, component in built if component is not None}


def find_unsatisfied(components: Mapping[str, Component]) -> frozenset[str]:
    """Name the components that require a field which no earlier, satisfied component assigns."""
    assigned: set[str] = set()
    unsatisfied = set()
    for name, component in components.items():
        if component.requires <= assigned:
            assigned |= component.assigns
        else:
            unsatisfied.add(name)
    return frozenset(unsatisfied)
