"""Resolves a pronoun to the relative who is the subject of the previous sentence."""

import re

_FEMALE = "mother|mom|mum|sister|daughter|aunt|grandmother|niece|wife"
_MALE = "father|dad|brother|son|uncle|grandfather|nephew|husband"
_SPANISH = "madre|padre|herman[oa]|hij[oa]|abuel[oa]|tí[oa]|espos[oa]|marido"

_PRONOUN = re.compile(
    r"(?:(?P<pronoun>s?he) (?:also )?(?P<past>had|died|suffered)?|(?:tenía|padecía))\b", re.I
)
_RELATIVE_SUBJECT = re.compile(
    rf"""
    (?: (?P<possessive> his | her ) | the[ ]patient's | patient's | su )? [ ]? (?: [mp]aternal[ ] )?
    (?: (?P<female>{_FEMALE}) | (?P<male>{_MALE}) | {_SPANISH} ) [ ]
    (?: (?P<death> died | passed | (?:is|was)[ ]deceased | falleció | murió )
      | is[ ](?:alive|living|\d+) | has[ ](?!not|been|brought) | had )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def refers_to_relative(text: str, previous_start: int, start: int) -> bool:
    """Return whether the sentence at offset `start` is about the subject of the one at `previous_start`.

    The genders must agree, and the pronoun must not fit the patient: either the relative has died and the
    verb is in the past tense ("Her mother died. She had gout."), or the patient is of the other gender.
    """
    pronoun, subject = _PRONOUN.match(text, start), _RELATIVE_SUBJECT.match(text, previous_start, start)
    if not (pronoun and subject):
        return False
    if not pronoun["pronoun"]:
        return bool(subject["death"])
    is_female = pronoun["pronoun"].lower() == "she"
    is_other_gender = (subject["possessive"] or "").lower() == ("his" if is_female else "her")
    is_relative = is_other_gender or (subject["death"] and pronoun["past"])
    return bool(is_relative and subject["female" if is_female else "male"])
