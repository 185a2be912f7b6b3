"""The pipeline component that assigns a note to its nearest cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from chartstream.clustering.centroids import Centroids
from chartstream.records.results import Cluster
from chartstream.text.document import Document


@dataclass(frozen=True)
class CentroidSnapshot:
    """The centroids of one monitor snapshot. Number 0 is the bundle's starting centroids."""

    number: int
    centroids: Centroids


@dataclass
class ClusterAssigner:
    """The clusterer service replaces `snapshot` as the monitor publishes newer ones."""

    requires: ClassVar = frozenset({"features"})
    assigns: ClassVar = frozenset({"cluster"})

    snapshot: CentroidSnapshot

    def process_batch(self, documents: Sequence[Document]) -> None:
        snapshot = self.snapshot
        for document in documents:
            if document.features is not None:
                document.cluster = Cluster(
                    snapshot.centroids.find_nearest_id(document.features.dense), snapshot.number
                )
