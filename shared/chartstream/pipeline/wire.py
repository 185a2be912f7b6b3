"""Converts documents to and from the records that pass between services."""

from chartstream.bundles.manifest import Manifest
from chartstream.records.topics import Assignment, Features
from chartstream.text.document import Document
from chartstream.text.layout.annotations import normalize_sections


def build_features(document: Document, manifest: Manifest) -> Features:
    return Features(
        note=document.note,
        bundle=manifest.hash,
        partition_offset=document.partition_offset,
        sections=document.get_source_sections(),
        profile=document.features,
    )


def build_assignment(document: Document, manifest: Manifest) -> Assignment:
    return Assignment(
        build_features(document, manifest), document.cluster, document.coverage, document.domain
    )


def restore_document(record: Features | Assignment, manifest: Manifest) -> Document:
    assignment = record if isinstance(record, Assignment) else Assignment(record)
    features = assignment.features
    document = Document(
        features.note,
        manifest.language,
        partition_offset=features.partition_offset,
        features=features.profile,
        cluster=assignment.cluster,
        coverage=assignment.coverage,
        domain=assignment.domain,
    )
    document.sections = features.sections and normalize_sections(document.layout, features.sections)
    return document
