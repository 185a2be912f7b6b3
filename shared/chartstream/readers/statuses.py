"""Interpretation of a note's status, as written in JSON, tables, FHIR and CDA."""

import re
from typing import NamedTuple

from chartstream.readers.base import ParseWarning
from chartstream.readers.columns import normalize_name
from chartstream.records.notes import DocumentStatus
from chartstream.records.revisions import RevisionType

UNKNOWN_STATUS = ParseWarning(
    "unknown_status",
    "the note's status is not recognized, so the note is read as active. See docs/revisions.md",
)


class ParsedStatus(NamedTuple):
    revision_type: RevisionType = RevisionType.ORIGINAL
    document_status: DocumentStatus | None = None
    warnings: tuple[ParseWarning, ...] = ()


ORIGINAL = ParsedStatus()
DRAFT = ParsedStatus(RevisionType.DRAFT, "draft")
EDITED = ParsedStatus(RevisionType.EDITED)
RETRACTED = ParsedStatus(RevisionType.RETRACTED)
UNKNOWN = ParsedStatus(warnings=(UNKNOWN_STATUS,))

_MAX_STATUS_CHARACTERS = 200
_NAMES_BY_STATUS = {
    ORIGINAL: "active current available new original unknown",
    DRAFT: "draft preliminary prelim partial registered incomplete inprogress pending pended unsigned "
    "unverified unauthenticated preauthenticated dictated transcribed cosignneeded uncosigned",
    # `final` ranks with the edits, because a note is signed again after each one.
    EDITED: "amended appended addended addendum corrected edited modified revised updated final finalized "
    "signed cosigned attested authenticated authverified verified complete completed",
    ParsedStatus(document_status="superseded"): "superseded superceded replaced",
}
_STATUS_BY_NAME = {name: status for status, names in _NAMES_BY_STATUS.items() for name in names.split()}
_RETRACTION_KEYWORD = re.compile(
    r"retract|error|erroneous|wrong|incorrect|delet|cancel|void|nullif|obsolete|withdraw|revoke|rescind"
    r"|remove|invalid|discard|struck|stricken|misfile|purged|aborted"
)
_NEGATED_RETRACTION = re.compile(rf"(?:un|non|not|no|notin)(?:{_RETRACTION_KEYWORD.pattern})")


def parse_status(status: str | None) -> ParsedStatus:
    """Interpret `status`, ignoring case and punctuation. Any status that suggests a retraction is one."""
    name = normalize_name((status or "")[:_MAX_STATUS_CHARACTERS])
    if not name:
        return ORIGINAL
    if name in _STATUS_BY_NAME:
        return _STATUS_BY_NAME[name]
    return RETRACTED if _RETRACTION_KEYWORD.search(name) and not _NEGATED_RETRACTION.match(name) else UNKNOWN


def merge_statuses(*statuses: ParsedStatus) -> ParsedStatus:
    """Combine the status fields of one note. A retraction takes precedence."""
    if any(status.revision_type is RevisionType.RETRACTED for status in statuses):
        return RETRACTED
    labels = {status.document_status for status in statuses}
    revision_types = [status.revision_type for status in statuses if status.revision_type]
    return ParsedStatus(
        max(revision_types, default=RevisionType.ORIGINAL),
        "superseded" if "superseded" in labels else "draft" if "draft" in labels else None,
        tuple(dict.fromkeys(warning for status in statuses for warning in status.warnings)),
    )
