"""Export of affirmed entities as FHIR R4 NDJSON."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import BinaryIO
from urllib.parse import quote

import msgspec

from chartstream.records.results import Concept, Entity, Modifier, Result
from chartstream.writers.columns import find_modifiers, find_quantity

type Element = Mapping[str, object]

_EXTENSIONS = "http://hl7.org/fhir/StructureDefinition/"
_RESOURCE_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_URI = re.compile(r"(?:https?|urn):\S+")
_OID = re.compile(r"[0-2](?:\.[0-9]+)+")
_UCUM = "http://unitsofmeasure.org"
_SYSTEM_URIS = {
    "ICD10CM": "http://hl7.org/fhir/sid/icd-10-cm",
    "ICD9CM": "http://hl7.org/fhir/sid/icd-9-cm",
    "ICD10": "http://hl7.org/fhir/sid/icd-10",
    "ICD10PCS": "http://www.cms.gov/Medicare/Coding/ICD10",
    "RXNORM": "http://www.nlm.nih.gov/research/umls/rxnorm",
    "NDC": "http://hl7.org/fhir/sid/ndc",
    "CVX": "http://hl7.org/fhir/sid/cvx",
    "ATC": "http://www.whocc.no/atc",
    "UMLS": "http://www.nlm.nih.gov/research/umls",
    **dict.fromkeys(("LOINC", "LNC"), "http://loinc.org"),
    **dict.fromkeys(("SNOMED", "SNOMEDCT", "SNOMEDCTUS"), "http://snomed.info/sct"),
    **dict.fromkeys(("CPT", "CPT4"), "http://www.ama-assn.org/go/cpt"),
    **dict.fromkeys(("MESH", "MSH"), "https://www.nlm.nih.gov/mesh"),
    **{
        name: f"http://purl.obolibrary.org/obo/{name.lower()}.owl" for name in ("DOID", "HP", "MONDO", "SYMP")
    },
}
_MEDICATION_STATUSES: dict[str | None, str] = {"active": "active", "stopped": "stopped", "held": "on-hold"}
_DOSAGE_TYPES = ("dose", "form", "route", "frequency", "duration")
_UNCONFIRMED = {
    "coding": [
        {"system": "http://terminology.hl7.org/CodeSystem/condition-ver-status", "code": "unconfirmed"}
    ]
}


def write_fhir(results: Iterable[Result], file: BinaryIO) -> None:
    encoder = msgspec.json.Encoder()
    for result in results:
        # Only affirmed entities: a consumer that ignores a `refuted` status would record a finding.
        affirmed = (entity for entity in result.entities if entity.affirmed)
        file.write(encoder.encode_lines([_build_resource(result, entity) for entity in affirmed]))


def _build_resource(result: Result, entity: Entity) -> Element:
    resource_type, type_fields = _build_type_fields(result, entity)
    note_key = (result.source, result.id, result.patient_authority, result.patient_id)
    identity = msgspec.json.encode((*note_key, entity.start, entity.end, entity.label))
    return _drop_empty_values(
        resourceType=resource_type,
        id=hashlib.blake2b(identity, digest_size=16).hexdigest(),
        extension=[_build_derivation_extension(result, entity)],
        subject=_build_subject(result),
        **type_fields,
    )


def _build_type_fields(result: Result, entity: Entity) -> tuple[str, Element]:
    """Return the resource type and its fields. A status that the text does not give is `unknown`."""
    code = _drop_empty_values(
        coding=[_build_coding(concept) for concept in entity.concepts or ()], text=entity.text
    )
    body_site = " ".join(
        each.text for name in ("laterality", "body_site") for each in find_modifiers(entity, name)
    )
    body_sites = [{"text": body_site}] if body_site else []
    reasons = [{"text": each.text} for each in find_modifiers(entity, "indication")]
    match entity.label:
        case "diagnosis":
            return "Condition", {
                "verificationStatus": _UNCONFIRMED,
                "severity": _build_text_concept(entity, "severity"),
                "code": code,
                "bodySite": body_sites,
                "recordedDate": result.time,
            }
        case "procedure" if not find_modifiers(entity, "value"):
            status = "completed" if entity.status == "completed" else "unknown"
            return "Procedure", {
                "status": status,
                "code": code,
                "reasonCode": reasons,
                "bodySite": body_sites,
            }
        case "medication":
            dosage = _build_dosage(entity)
            return "MedicationStatement", {
                "status": _MEDICATION_STATUSES.get(entity.status, "unknown"),
                "medicationCodeableConcept": code,
                "dateAsserted": result.time,
                "reasonCode": reasons,
                "dosage": [dosage] if dosage else [],
            }
    # The note's time is not the observation's if the text places it in the past or gives it a date.
    is_current = entity.temporality == "recent" and not find_modifiers(entity, "date")
    return "Observation", {
        "status": "preliminary",
        "code": code,
        "effectiveDateTime": result.time if is_current else None,
        "bodySite": body_sites[0] if body_sites else None,
        **_build_value(entity),
    }


def _build_dosage(entity: Entity) -> Element:
    parts = [each.text for each in entity.modifiers or () if each.type in _DOSAGE_TYPES]
    dose, frequency = find_quantity(entity, "dose"), _build_text_concept(entity, "frequency")
    # A rate such as mL/h is not a dose quantity, so it stays in the text alone.
    has_quantity = dose is not None and dose.unit is not None and "/" not in dose.unit
    return _drop_empty_values(
        text=" ".join(parts),
        timing={"code": frequency} if frequency else None,
        route=_build_text_concept(entity, "route"),
        doseAndRate=[{"doseQuantity": _build_quantity(dose)}] if dose and has_quantity else None,
    )


def _build_value(entity: Entity) -> Element:
    if quantity := find_quantity(entity, "value"):
        return {"valueQuantity": _build_quantity(quantity)}
    if values := find_modifiers(entity, "value"):
        return {"valueString": ", ".join(value.text for value in values)}
    return {"valueBoolean": True}


def _build_quantity(quantity: Modifier) -> Element:
    unit = {"unit": quantity.unit, "system": _UCUM, "code": quantity.unit} if quantity.unit else {}
    return {"value": quantity.number, **unit}


def _build_text_concept(entity: Entity, modifier_type: str) -> Element:
    return _drop_empty_values(text=" ".join(each.text for each in find_modifiers(entity, modifier_type)))


def _build_coding(concept: Concept) -> Element:
    return _drop_empty_values(
        system=_get_system_uri(concept.system) if concept.system else None,
        code=" ".join(concept.code.split()),
    )


def _get_system_uri(system: str) -> str:
    if _URI.fullmatch(system):
        return system
    if _OID.fullmatch(system):
        return f"urn:oid:{system}"
    return (
        _SYSTEM_URIS.get(re.sub(r"[\W_]", "", system).upper())
        or f"urn:chartstream:system:{quote(system, safe='')}"
    )


def _build_subject(result: Result) -> Element:
    patient_id, authority = result.patient_id, result.patient_authority
    if patient_id is None:
        return {"extension": [{"url": _EXTENSIONS + "data-absent-reason", "valueCode": "unknown"}]}
    # A reference has no namespace, so it would merge two authorities' patients.
    if authority is None and _RESOURCE_ID.fullmatch(patient_id):
        return {"reference": f"Patient/{patient_id}"}
    # The reader splits an absolute reference into `base/Patient` and the resource id.
    if authority and authority.endswith("/Patient") and _RESOURCE_ID.fullmatch(patient_id):
        return {"reference": f"{authority}/{patient_id}"}
    system = _get_system_uri(authority) if authority else None
    return {"type": "Patient", "identifier": _drop_empty_values(system=system, value=patient_id)}


def _build_derivation_extension(result: Result, entity: Entity) -> Element:
    note = {"identifier": {"value": result.id, "assigner": {"display": result.source}}}
    return {
        "url": _EXTENSIONS + "derivation-reference",
        "extension": [
            {"url": "reference", "valueReference": note},
            {"url": "offset", "valueInteger": entity.start},
            {"url": "length", "valueInteger": entity.end - entity.start},
        ],
    }


def _drop_empty_values(**members: object) -> Element:
    """Drop nulls, empty strings and empty arrays, which FHIR forbids."""
    return {name: value for name, value in members.items() if value}
