"""The pipeline component that maps a note into the bundle's feature space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from chartstream.features.space import FeatureSpace
from chartstream.text.document import Document


@dataclass(frozen=True)
class Featurizer:
    requires: ClassVar = frozenset({"sections"})
    assigns: ClassVar = frozenset({"features"})

    space: FeatureSpace

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            document.features = self.space.extract_features(document.tokens, document.sections or ())
