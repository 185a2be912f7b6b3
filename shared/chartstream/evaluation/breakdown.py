"""A bundle's scores on annotated notes, overall and for each source and cluster."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set

from msgspec.structs import asdict

from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.attributes import AttributeCounter, AttributeScore
from chartstream.evaluation.label_map import collect_labels
from chartstream.evaluation.metrics import Mention, Pairing, PairingCounter, Scores, pair_spans, to_mention
from chartstream.evaluation.modifiers import ModifierCounter, ModifierScores
from chartstream.records.notes import Note
from chartstream.records.results import Result


class Evaluation(Scores, frozen=True):
    """`attributes` is empty and `modifiers` is None unless the gold notes have them."""

    by_source: dict[str, Scores]
    by_cluster: dict[int, Scores]
    attributes: dict[str, AttributeScore]
    modifiers: ModifierScores | None


class Evaluator:
    """Scores a stream of notes, in memory that does not grow with their number.

    Args:
        labels: The labels to score; defaults to those in the gold notes, since a corpus may annotate only
            some classes.
    """

    def __init__(self, labels: Collection[str] | None = None) -> None:
        self.gold_labels: set[str] = set()
        self._labels = labels
        self._total = PairingCounter()
        self._by_source: defaultdict[str, PairingCounter] = defaultdict(PairingCounter)
        self._by_cluster: defaultdict[int, PairingCounter] = defaultdict(PairingCounter)
        self._attributes = AttributeCounter()
        self._modifiers = ModifierCounter()

    def add_result(self, note: Note, result: Result, cluster: int | None = None) -> None:
        """Compare `result` with the annotations of `note`. `cluster` defaults to the result's own."""
        spans = {
            to_mention(span): span
            for span in note.entities or ()
            if self._labels is None or span.label in self._labels
        }
        entities = {to_mention(entity): entity for entity in result.entities}
        self.gold_labels.update(mention.label for mention in spans)
        pairing = pair_spans(spans, entities)
        self._total.add_pairing(pairing)
        self._by_source[note.source].add_pairing(pairing)
        if cluster is None and result.cluster:
            cluster = result.cluster.id
        if cluster is not None:
            self._by_cluster[cluster].add_pairing(pairing)

        has_modifiers = any(span.modifiers is not None for span in note.entities or ())
        for expected, actual in _iter_gold_pairs(pairing):
            entity = None if actual is None else entities[actual]
            self._attributes.add_pair(note.source, spans[expected], entity)
            self._modifiers.add_pair(expected.label, spans[expected], entity)
        for spurious in pairing.only_second if has_modifiers else ():
            self._modifiers.add_pair(spurious.label, None, entities[spurious])

    def compute_evaluation(self) -> Evaluation:
        labels = self.gold_labels if self._labels is None else self._labels
        return Evaluation(
            **asdict(self._total.compute_scores(labels)),
            by_source={
                name: self._by_source[name].compute_scores(labels) for name in sorted(self._by_source)
            },
            by_cluster={
                key: self._by_cluster[key].compute_scores(labels) for key in sorted(self._by_cluster)
            },
            attributes=self._attributes.compute_scores(),
            modifiers=self._modifiers.compute_scores(labels),
        )


def _iter_gold_pairs(pairing: Pairing) -> Iterator[tuple[Mention, Mention | None]]:
    yield from ((mention, mention) for mention in pairing.exact)
    yield from pairing.overlapping
    yield from ((mention, None) for mention in pairing.only_first)


def find_shared_labels(gold: Iterable[Note], model_labels: Collection[str]) -> set[str]:
    """Return the labels common to `gold` and the model, as `intersect_labels` does."""
    return intersect_labels(collect_labels(gold), model_labels)


def intersect_labels(gold_labels: Set[str], model_labels: Collection[str]) -> set[str]:
    """Return the labels in both collections.

    Raises:
        ChartstreamError: If there are none, since the score would be a misleading 0.
    """
    if not gold_labels:
        raise ChartstreamError("the gold notes contain no annotation to score against")
    if not (shared := set(model_labels).intersection(gold_labels)):
        raise ChartstreamError(
            f"the gold notes and the model share no label. Gold has {', '.join(sorted(gold_labels))}; "
            f"the model has {', '.join(model_labels)}. Rename gold labels with --map OLD=NEW"
        )
    return shared


def evaluate(
    gold: Iterable[Note],
    results: Iterable[Result],
    clusters: Sequence[int] | None = None,
    labels: Collection[str] | None = None,
) -> Evaluation:
    """Score each result against its gold note, overall and by label, source and cluster.

    Args:
        gold: Annotated notes.
        results: One result per gold note, in the same order.
        clusters: One cluster id per note; defaults to the results' own. Pass the same ids to compare two
            bundles.
        labels: The labels to score; defaults to those in `gold`.
    """
    evaluator = Evaluator(labels)
    for index, (note, result) in enumerate(zip(gold, results, strict=True)):
        evaluator.add_result(note, result, None if clusters is None else clusters[index])
    return evaluator.compute_evaluation()
