"""Reduces a processed note to the monitor's input, which holds no text or ids."""

from datetime import UTC, datetime

from msgspec.structs import replace

from chartstream.records.concept_counts import count_concepts
from chartstream.records.monitoring import Observation, hash_bytes, truncate_name
from chartstream.records.notes import build_note_key
from chartstream.records.results import Result
from chartstream.text.document import Document

PATIENT_GROUP_COUNT = 4096
_MAX_TERMS = 6


def build_observation(document: Document, result: Result) -> Observation:
    note, features = document.note, document.features
    observation = Observation(
        key=hash_bytes(note.key),
        revision=note.revision,
        status=result.status,
        source=truncate_name(note.source),
        doc_type=truncate_name(note.doc_type) if note.doc_type else None,
        model=result.model,
        time=datetime.now(UTC),
        origin=note.origin,
        partition_offset=document.partition_offset,
        backfill=note.backfill,
    )
    if features is None or result.status != "active":
        return observation
    return replace(
        observation,
        patient_group=hash_bytes(build_note_key("", note.patient_id)) % PATIENT_GROUP_COUNT
        if note.patient_id
        else None,
        cluster=result.cluster,
        coverage=result.coverage,
        vector=features.vector,
        sketch=features.sketch,
        terms=features.terms[:_MAX_TERMS],
        words=features.words,
        concepts=count_concepts(result.entities),
    )
