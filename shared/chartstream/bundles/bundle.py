"""An open bundle. Each component is read on first use, so a service loads only what its stage needs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from chartstream.bundles.manifest import MANIFEST_FILE, BundleError, Manifest, read_manifest
from chartstream.clustering.centroids import Centroids
from chartstream.coverage.calibration import CALIBRATION_FILE, Calibration, build_default_calibration
from chartstream.coverage.model import CoverageModel
from chartstream.features.space import FeatureSpace

if TYPE_CHECKING:
    from chartstream.ner.tagger import Tagger

SHIPPED_DIRECTORY = Path(__file__).parents[1] / "models"


@dataclass(frozen=True, eq=False)
class Bundle:
    directory: Path
    manifest: Manifest

    @cached_property
    def tagger(self) -> Tagger:
        # Imported here because only one service needs ONNX Runtime.
        from chartstream.ner.tagger import Tagger

        return Tagger.load(self.directory / "tagger")

    @cached_property
    def space(self) -> FeatureSpace:
        return FeatureSpace.load(self.directory / "space")

    @cached_property
    def centroids(self) -> Centroids:
        return Centroids.load(self.directory / "centroids")

    @cached_property
    def coverage(self) -> CoverageModel:
        return CoverageModel.load(self.directory / "coverage", self.space.vocabulary)

    @cached_property
    def calibration(self) -> Calibration:
        if CALIBRATION_FILE in self.manifest.files:
            return Calibration.load(self.directory)
        return build_default_calibration(self.manifest.scores.get("dev", {}))


def list_shipped_bundles() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED_DIRECTORY.glob(f"*/{MANIFEST_FILE}"))


def load_bundle(name_or_dir: str | Path) -> Bundle:
    """Open and verify a bundle. A shipped name takes precedence: pass `./en` for a directory named `en`."""
    names = list_shipped_bundles()
    directory = SHIPPED_DIRECTORY / name_or_dir if name_or_dir in names else Path(name_or_dir)
    if not directory.is_dir():
        raise BundleError(f"{name_or_dir} is neither a directory nor a shipped bundle ({', '.join(names)})")
    return Bundle(directory.resolve(), read_manifest(directory))
