"""The identifiers in HL7 v2 headers: of the source, the note, the patient and the other people."""

from collections.abc import Iterable, Iterator

from chartstream.readers.hl7.parser import Segment
from chartstream.readers.identity import PatientIdentifier, select_record_number

_ENVIRONMENT_BY_PROCESSING_ID = {"T": "training", "D": "debugging"}
# The identifying components of each data type, numbered from 1.
_NUMBER, _NAME, _CLINICIAN, _ADDRESS, _PHONE = (1,), (1, 2, 3), (1, 2, 3, 4), (1, 2, 3, 5), (1, 4, 7, 12)
_IDENTIFYING_FIELDS: dict[str, dict[int, tuple[int, ...]]] = {
    "PID": dict.fromkeys((5, 6, 9), _NAME)
    | dict.fromkeys((2, 3, 4, 18, 19, 20, 21), _NUMBER)
    | {11: _ADDRESS, 13: _PHONE, 14: _PHONE},
    "NK1": {2: _NAME, 4: _ADDRESS, 5: _PHONE, 6: _PHONE, 30: _NAME, 31: _PHONE, 32: _ADDRESS, 33: _NUMBER},
    "PV1": dict.fromkeys((7, 8, 9, 17, 52), _CLINICIAN) | {19: _NUMBER},
    "TXA": dict.fromkeys((5, 9, 10, 11, 22, 23), _CLINICIAN) | {12: _NUMBER},
    "OBR": dict.fromkeys((10, 16, 28), _CLINICIAN)
    | dict.fromkeys((2, 3, 32, 33, 34, 35), _NUMBER)
    | {17: _PHONE},
}
# A family name, a street and an OBR interpreter have subcomponents. The first four identify.
_MAX_SUBCOMPONENTS = 4


def format_source(header: Segment, default: str | None) -> str | None:
    """Return `MSH-3@MSH-4`. Test messages get a source of their own, so they supersede no real note."""
    source = "@".join(filter(None, (header.get_component(3, 1, 2), header.get_component(4, 1, 2)))) or default
    environment = _ENVIRONMENT_BY_PROCESSING_ID.get(header.get_component(11).upper())
    return "/".join(filter(None, (source, environment))) or None


def format_entity_id(segment: Segment, field: int) -> str:
    """Return `id^namespace`, because an entity identifier is unique only within its namespace."""
    entity_id, namespace, universal_id, *_ = next(segment.iter_components(field))
    if not entity_id:
        # Some senders leave the first component empty and give a universal id.
        return universal_id
    return "^".join(filter(None, (entity_id, namespace or universal_id)))


def format_order_id(request: Segment, control: Segment) -> str:
    """Return the filler number of the OBR or its ORC, or else the placer number with a prefix."""
    filler, placer = (
        format_entity_id(request, field) or format_entity_id(control, field) for field in (3, 2)
    )
    return filler or (placer and f"placer/{placer}")


def parse_patient_id(patient: Segment) -> PatientIdentifier:
    """Select the record number from PID-3 or PID-2. A number that PID-19 gives as the SSN is not one."""
    ssn = patient.get_component(19).replace("-", "")
    separator = patient.syntax.subcomponent
    return select_record_number(
        PatientIdentifier(parts[0], next(filter(None, parts[3].split(separator)), None), parts[4])
        for field in (3, 2)
        for parts in patient.iter_components(field)
        if parts[0].replace("-", "") != ssn
    )


def iter_identifiers(segments: Iterable[Segment]) -> Iterator[str | None]:
    """Yield the names, numbers, addresses and phone numbers in `segments`, each name part separately."""
    for segment in segments:
        # Yield for every segment, so that the consumer's limit also bounds the traversal.
        yield None
        for field, numbers in _IDENTIFYING_FIELDS.get(segment.name, {}).items():
            if not segment.get_raw_field(field):
                continue
            for parts in segment.iter_components(field):
                for number in numbers:
                    yield from parts[number - 1].split(segment.syntax.subcomponent)[:_MAX_SUBCOMPONENTS]
                if numbers is _PHONE and parts[6]:
                    yield parts[5] + parts[6]
