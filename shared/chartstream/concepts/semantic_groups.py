"""The semantic groups that entity labels and lexicon classes belong to."""

from functools import lru_cache

DISEASE, SYMPTOM, DRUG, PROCEDURE = "disease", "symptom", "drug", "procedure"
PROBLEM = "problem"

_CLASSES_BY_GROUP = {
    DISEASE: "diagnosis disease disorder injury condition problem disease_disorder",
    SYMPTOM: "symptom sign finding sign_symptom",
    DRUG: "medication drug chemical",
    PROCEDURE: "procedure diagnostic_procedure therapeutic_procedure test lab lab_test",
    "object": "anatomy device organism",
}
_GROUP_BY_CLASS = {name: group for group, names in _CLASSES_BY_GROUP.items() for name in names.split()}


def get_semantic_group(class_name: str) -> str | None:
    """Return the group of an entity label or a lexicon class, or None if it is not recognized."""
    return _GROUP_BY_CLASS.get(class_name.lower())


@lru_cache(maxsize=1024)
def get_domain(class_name: str) -> str | None:
    """Like `get_semantic_group`, but diseases and symptoms are both `PROBLEM`, as they share their codes."""
    group = get_semantic_group(class_name)
    return PROBLEM if group in (DISEASE, SYMPTOM) else group
