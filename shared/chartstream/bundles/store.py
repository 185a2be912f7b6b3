"""Writes bundles to an output directory or to the store, which holds each bundle under its hash."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from chartstream.bundles.bundle import Bundle, load_bundle
from chartstream.bundles.manifest import MANIFEST_FILE, BundleError, Manifest
from chartstream.core.errors import ChartstreamError


def check_replaceable(output_directory: Path) -> None:
    """Create `output_directory`, or raise `ChartstreamError` if it holds anything but a bundle."""
    if output_directory.exists() and not _is_bundle(output_directory) and any(output_directory.iterdir()):
        raise ChartstreamError(
            f"{output_directory} holds files that are not a bundle. Choose a new or empty directory."
        )
    # A bundle made from a site's notes is patient data.
    output_directory.mkdir(mode=0o700, parents=True, exist_ok=True)


def _is_bundle(directory: Path) -> bool:
    """Other programs also keep a manifest.json."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return bool(msgspec.json.decode((directory / MANIFEST_FILE).read_bytes(), type=Manifest))
    return False


@contextmanager
def stage_directory(output_directory: Path) -> Iterator[Path]:
    """Yield an empty directory, whose contents move into `output_directory` unless the block raises."""
    with TemporaryDirectory(prefix=".staged-", dir=output_directory) as staging:
        yield Path(staging)
        for part in Path(staging).iterdir():
            if (output_directory / part.name).is_dir():
                shutil.rmtree(output_directory / part.name)
            part.replace(output_directory / part.name)


def fetch_bundle(store: Path, bundle_hash: str) -> Bundle:
    if not (store / bundle_hash).is_dir():
        raise BundleError(f"the bundle store {store} has no bundle {bundle_hash[:8]}")
    bundle = load_bundle(store / bundle_hash)
    if bundle.manifest.hash != bundle_hash:
        raise BundleError(f"{store / bundle_hash} holds a bundle whose hash differs from the directory name")
    return bundle


def store_bundle(store: Path, bundle: Bundle) -> Bundle:
    """Copy `bundle` into `store` atomically, replacing a corrupt copy, and return the stored bundle."""
    with suppress(BundleError):
        return fetch_bundle(store, bundle.manifest.hash)
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store) as staging:
        copy = Path(staging, "bundle")
        for name in (MANIFEST_FILE, *bundle.manifest.files):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle.directory / name, copy / name)
        shutil.rmtree(store / bundle.manifest.hash, ignore_errors=True)
        copy.rename(store / bundle.manifest.hash)
    return fetch_bundle(store, bundle.manifest.hash)
