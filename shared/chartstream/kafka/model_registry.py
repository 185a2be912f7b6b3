"""Promote and roll back bundles: copy to the shared store, then publish a deployment on `control`."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from chartstream.bundles.bundle import Bundle
from chartstream.bundles.store import fetch_bundle, store_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import open_producer
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic
from chartstream.records.monitoring import SnapshotHead
from chartstream.records.topics import ModelDeployment
from chartstream.runtime.settings import Settings, get_variable_name

_MAX_ROLLBACK_DEPTH = 20
_CONFIRMATION_TIMEOUT_SECONDS = 90


async def register_initial_bundle(settings: Settings, bundle: Bundle) -> None:
    """Store and publish the configured bundle as the baseline for `promote` and rollbacks.

    Nothing is published if a bundle has been promoted, or if `bundle` is already the latest deployment.
    """
    stored_bundle = store_bundle(settings.bundle_store, bundle)
    latest = await _fetch_latest_deployment(settings)
    if latest is None or not (latest.promoted or latest.bundle == stored_bundle.manifest.hash):
        await _publish_deployment(settings, stored_bundle, promoted=False, earlier=())


async def fetch_serving_bundle(settings: Settings) -> Bundle:
    deployment, store = await _fetch_deployment_and_store(settings)
    return fetch_bundle(store, deployment.bundle)


async def promote_bundle(settings: Settings, bundle: Bundle) -> None:
    """Deploy `bundle` and wait until the monitor uses it.

    Raises:
        ChartstreamError: If no bundle is serving, or the monitor does not confirm before the timeout.
    """
    deployment, store = await _fetch_deployment_and_store(settings)
    earlier = (
        deployment.earlier
        if deployment.bundle == bundle.manifest.hash
        else (*deployment.earlier, deployment.bundle)
    )
    await _publish_deployment(
        settings, store_bundle(store, bundle), promoted=True, earlier=earlier[-_MAX_ROLLBACK_DEPTH:]
    )
    await _wait_for_monitor(settings, bundle)


async def roll_back_bundle(settings: Settings) -> Bundle:
    """Redeploy and return the previous bundle.

    Raises:
        ChartstreamError: If there is none, or the monitor does not confirm before the timeout.
    """
    deployment, store = await _fetch_deployment_and_store(settings)
    if not deployment.earlier:
        raise ChartstreamError(f"cannot roll back: no bundle was deployed before {deployment.model}")
    bundle = fetch_bundle(store, deployment.earlier[-1])
    await _publish_deployment(settings, bundle, promoted=True, earlier=deployment.earlier[:-1])
    await _wait_for_monitor(settings, bundle)
    return bundle


async def _fetch_deployment_and_store(settings: Settings) -> tuple[ModelDeployment, Path]:
    """Return the latest deployment, and the store: CHARTSTREAM_BUNDLE_STORE if set, else the services'."""
    deployment = await _fetch_latest_deployment(settings)
    if deployment is None:
        raise ChartstreamError("no bundle is serving yet. Start the monitor, which registers the first one.")
    is_store_configured = bool(os.environ.get(get_variable_name("bundle_store")))
    return deployment, settings.bundle_store if is_store_configured else Path(deployment.store)


async def _fetch_latest_deployment(settings: Settings) -> ModelDeployment | None:
    async with open_reader(settings, Topic.CONTROL) as control:
        return await control.read_newest(ModelDeployment)


async def _publish_deployment(
    settings: Settings, stored_bundle: Bundle, *, promoted: bool, earlier: tuple[str, ...]
) -> None:
    deployment = ModelDeployment(
        bundle=stored_bundle.manifest.hash,
        model=stored_bundle.manifest.model,
        store=str(stored_bundle.directory.parent),
        promoted=promoted,
        earlier=earlier,
    )
    async with open_producer(settings) as producer:
        await producer.send_and_wait(Topic.CONTROL.get_full_name(settings), msgspec.json.encode(deployment))


async def _wait_for_monitor(settings: Settings, bundle: Bundle) -> None:
    """Wait for a snapshot that names `bundle`, which proves that the services can read it."""
    with suppress(TimeoutError):
        async with (
            open_reader(settings, Topic.CLUSTERS) as clusters,
            asyncio.timeout(_CONFIRMATION_TIMEOUT_SECONDS),
        ):
            while (
                snapshot := await clusters.read_newest(SnapshotHead)
            ) is None or snapshot.model != bundle.manifest.model:
                await asyncio.sleep(0.5)
            return
    raise ChartstreamError(
        f"{bundle.manifest.model} is published, but the monitor did not load it within "
        f"{_CONFIRMATION_TIMEOUT_SECONDS} seconds. Check that it is running with the same "
        "CHARTSTREAM_BUNDLE_STORE."
    )
