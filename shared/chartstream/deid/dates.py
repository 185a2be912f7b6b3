"""The spellings of a date, as regular expressions over text without case or accents.

The groups `day`, `month` and `year` serve date shifting as well as detection. Every quantifier is bounded.
"""

import re

from chartstream.deid.analysis import LOWER_CASE, TITLE_CASE, UPPER_CASE, AnalyzedText
from chartstream.deid.word_groups import Group

MONTH_NAMES = {
    "en": "january february march april may june july august september october november december".split(),  # noqa: SIM905
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre".split(),  # noqa: SIM905
}
MONTH_NUMBERS = {"sept": 9, "setiembre": 9} | {
    spelling: number
    for names in MONTH_NAMES.values()
    for number, name in enumerate(names, start=1)
    for spelling in (name, name[:3])
}

_ORDINAL_WORD = (
    r"(?:(?:twenty|thirty)[- ]?)?(?:first|second|third|(?:four|fif|six|seven|eigh|nin)th)"
    r"|(?:ten|eleven|twelf|(?:thir|four|fif|six|seven|eigh|nine)teen|twentie|thirtie)th"
)
_MONTH_NAME = rf"(?P<month>{'|'.join(sorted(MONTH_NUMBERS, key=len, reverse=True))})(?![a-z])"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])"
_ORDINAL_DAY = rf"(?:{_DAY}(?P<ordinal>st|nd|rd|th)?|(?P<day_word>{_ORDINAL_WORD}))"
_LONG_YEAR = r"(?P<year>19\d\d|20[0-3]\d|204[0-7])"  # Below 2048, which is a titer.
_YEAR = r"(?P<year>(?:19|20)?\d\d)"
_DAY_RANGE = r"(?P<day_range>(?: ?- ?| (?:and|to|&) )[0-3]?\d(?:st|nd|rd|th)?(?![\d/:]))?"
_OF = r"\s{1,3}(?:of|del?(?: ano)?)\s{1,3}"
_YEAR_SUFFIX = (
    rf"(?:(?:{_OF}|[.,]{{0,2}}\s{{0,3}}(?=\d{{4}})|\.?,? ?'|[-/.]|,? (?=\d\d(?:[.,;)]|$))|){_YEAR})"
)
_END = r"(?![\d%]|[.,/]\d)"
TIME = re.compile(
    r"(?:t|,? {1,2}(?:at |@ ?)?)(?:[0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?(?: ?[ap]m\b)?"
    r"|(?:[01]\d|2[0-3])[0-5]\d\b)(?:z\b|[+-]\d\d:?\d\d)?"
)

# In order of precedence. A day and month that could be swapped are read month first.
DATE_PATTERNS = tuple(
    re.compile(pattern + _END)
    for pattern in (
        rf"{_LONG_YEAR}(?P<separator>[-/. ]){_MONTH}(?P=separator){_DAY}",
        rf"{_LONG_YEAR}[-/. ]?{_MONTH_NAME}[-/. ]?{_DAY}",
        rf"{_MONTH}(?P<separator>[-/.\\_]){_DAY}(?P=separator){_YEAR}",
        rf"{_DAY}(?P<separator>[-/.\\_]){_MONTH}(?P=separator){_YEAR}",
        rf"{_MONTH} ?[-/. ] ?{_DAY} ?[-/. ] ?{_LONG_YEAR}",
        rf"{_DAY} ?[-/. ] ?{_MONTH} ?[-/. ] ?{_LONG_YEAR}",
        rf"{_LONG_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>3[01]|[12]\d|0[1-9])(?:\d{{4}}|\d{{6}})?",
        rf"{_ORDINAL_DAY}{_DAY_RANGE}(?:(?: day)?{_OF}|[-/.]?\s?){_MONTH_NAME}{_YEAR_SUFFIX}?",
        rf"{_MONTH_NAME}[-/.]?\s{{0,3}}(?:the )?{_ORDINAL_DAY}(?![a-z\d]){_YEAR_SUFFIX}",
        rf"{_MONTH_NAME}[-/.]?\s{{0,3}}(?:the )?{_ORDINAL_DAY}(?![a-z\d]){_DAY_RANGE}{_YEAR_SUFFIX}?",
        rf"{_MONTH_NAME}{_YEAR_SUFFIX}",
        rf"{_MONTH}[-/.]{_LONG_YEAR}",
        rf"(?:q[1-4]|[0-3]?\d[ ./-][ivx]{{1,4}})[ ./-]{_LONG_YEAR}",
        rf"{_LONG_YEAR}[-/](?P<month>0[1-9]|1[0-2])",
        rf"(?:spring|summer|fall|autumn|winter)(?:{_OF}| | ')(?P<year>(?:19|20|(?<='))\d\d)",
    )
)
# Their union without groups, which rejects most tokens in one call.
_ANY_DATE = re.compile(
    "|".join(re.sub(r"\?P<\w+>", "?:", each.pattern.replace("(?P=separator)", ".")) for each in DATE_PATTERNS)
)
MONTH_AND_DAY = re.compile(rf"{_MONTH}/{_DAY}{_END}")
DAY_AND_MONTH = re.compile(rf"{_DAY}/{_MONTH}{_END}")
MONTH_AND_YEAR = re.compile(rf"{_MONTH}/'?(?P<year>\d\d){_END}")
MONTH_ALONE = re.compile(_MONTH_NAME)
YEAR_ALONE = re.compile(r"(?P<year>19\d\d|20[0-4]\d)(?:'?s\b)?(?![\d%]|[.,]\d)")
WEEKDAY = re.compile(r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tues|thurs)\b")

_SHORT_WEEKDAY = re.compile(
    r"(?:mon|tues?|wed|thu|thurs?|fri|sat|sun)\b\.?,? (?=\d\d?[/-]\d|[a-z]{3,9}\.? \d)"
)
_DASHED_MONTH_AND_DAY = re.compile(rf"{_MONTH}[-.]{_DAY}(?![\d%]|[-.,/]\d)")
_ORDINAL_ALONE = re.compile(rf"{_DAY}(?:st|nd|rd|th)\b")
_ORDINAL_WORD_ALONE = re.compile(rf"(?:(?<=on the )|(?<=til the )|(?<=nce the ))(?:{_ORDINAL_WORD})\b")
_HOLIDAY = re.compile(
    r"(?:christmas(?! (?:disease|factor|tree))|xmas|thanksgiving|easter|halloween|passover|hanukkah|ramadan"
    r"|diwali|juneteenth|navidad|yom kippur|rosh hashanah|new year(?:'?s)?"
    r"|(?:labor|memorial|independence|veterans|valentine'?s) day)(?: eve| day)?(?: weekend)?\b"
)
_WEEKEND_PREFIX = re.compile(r"\b(?:on|last|next|this|since|until|till?|seen|again) $")
_AMBIGUOUS_MONTHS = frozenset(
    {"may", "march", "mar", "dec", "oct", "aug", "sep", "ago", "mayo", "ene", "dic"}
)
_NAME_MONTHS = frozenset({"april", "june", "august", "julio", "abril", "jan"})
_DASHED_DATE_CUES = frozenset({"on", "dated", "dos", "visit", "appt", "since", "until", "due", "lmp", "edd"})
_SCALE_DENOMINATORS = frozenset({2, 3, 4, 5, 6, 7, 8, 10, 12, 52})
_RATIO_CONTEXT_TOKENS = 10
_SCORE_CONTEXT_TOKENS = 4


def match_date(text: AnalyzedText, index: int) -> int | None:
    """Return the end offset of a date that starts at token `index`, with its time of day, or None."""
    start, folded = int(text.tokens.starts[index]), text.folded_text
    for pattern in DATE_PATTERNS if _ANY_DATE.match(folded, start) else ():
        if (match := pattern.match(folded, start)) and _is_plausible(text, match):
            return _skip_time(text, match.end())
    if not folded[start].isdecimal():
        return _match_calendar_word(text, index)
    for pattern in (MONTH_AND_DAY, DAY_AND_MONTH, MONTH_AND_YEAR):
        if match := pattern.match(folded, start):
            return _skip_time(text, match.end()) if _is_short_date(text, index, match) else None
    return _match_single_number(text, index)


def get_groups_after(text: AnalyzedText, offset: int) -> int:
    """Return the groups of the first token that starts at or after `offset` on the same line."""
    index = text.find_next_token(offset)
    return (
        int(text.groups[index]) if index < len(text.tokens) and not text.tokens.newline_counts[index] else 0
    )


def _skip_time(text: AnalyzedText, end: int) -> int:
    time = TIME.match(text.folded_text, end)
    return time.end() if time and not get_groups_after(text, time.end()) & Group.UNIT else end


def _is_plausible(text: AnalyzedText, match: re.Match[str]) -> bool:
    fields = match.groupdict()
    if len(fields.get("year") or "") == 4 and fields.get("day"):
        return True
    if get_groups_after(text, match.end()) & Group.UNIT and not text.folded_text.startswith(
        (" ms", " cc", " fr", " l", " u", " g"), match.end()
    ):
        return False
    if fields.get("month") in ("may", "ago") and not fields.get("year"):
        # "2 may be taken" and "3/52 ago" are not dates.
        is_day_first = match.start("month") > match.start()
        is_lower_case = text.tokens.text[match.start("month")].islower()
        return fields["month"] == "may" and not (is_day_first and is_lower_case and not fields.get("ordinal"))
    return True


def _is_short_date(text: AnalyzedText, index: int, match: re.Match[str]) -> bool:
    """Distinguish "3/14" from a score, a fraction or a ventilator setting. Doubt means a date."""
    end_index = text.find_token_range(match.start(), match.end())[1]
    next_groups = get_groups_after(text, match.end())
    previous_word = text.get_folded_word(index - 1)
    first, second = match[0].replace("'", "").split("/")
    if next_groups & Group.UNIT or (previous_word == "/" and text.get_folded_word(index - 2).isdecimal()):
        return False
    is_heading = text.tokens.newline_counts[index] and text.get_folded_word(end_index) in (":", "-")
    if is_heading or first.startswith("0") or second.startswith("0"):
        return True
    distance = _measure_ratio_distance(text, index, end_index)
    is_scale = int(first) <= int(second) and int(second) in _SCALE_DENOMINATORS
    if index and text.groups[index - 1] & Group.DATE_CUE and previous_word != "in":
        return not (is_scale and next_groups & Group.RATIO) and not _follows_ventilator(text, index)
    if is_scale:
        # "2/2" means "secondary to", and "1/2 block" is a fraction.
        is_fraction = int(second) <= 4 and text.get_folded_word(end_index).isalpha()
        is_full_score = first == second and int(second) <= 6
        return distance > _RATIO_CONTEXT_TOKENS and not is_full_score and not is_fraction
    if match.re is not MONTH_AND_DAY:
        return distance > 3 and match[0] != "24/7"
    return distance > 1 and not _follows_ventilator(text, index)


def is_score_context(text: AnalyzedText, index: int) -> bool:
    """Return whether a word of a score or ratio is close to the "n/m" that starts at token `index`."""
    return _measure_ratio_distance(text, index, index + 3) <= _SCORE_CONTEXT_TOKENS


def _follows_ventilator(text: AnalyzedText, index: int) -> bool:
    return any(text.get_folded_word(index - step) in ("bipap", "cpap", "psv", "ps") for step in (1, 2, 3))


def _measure_ratio_distance(text: AnalyzedText, start_index: int, end_index: int) -> int:
    """Return the distance in tokens to the nearest word of a score or ratio in the same sentence."""
    newline_counts = text.tokens.newline_counts
    search_left = search_right = True
    for distance in range(1, _RATIO_CONTEXT_TOKENS + 1):
        left, right = start_index - distance, end_index + distance - 1
        search_left = search_left and left >= 0 and not newline_counts[left + 1]
        search_left = search_left and not _is_sentence_end(text, left)
        search_right = search_right and right < len(newline_counts) and not newline_counts[right]
        search_right = search_right and not _is_sentence_end(text, right)
        if (search_left and text.groups[left] & Group.RATIO) or (
            search_right and text.groups[right] & Group.RATIO
        ):
            return distance
    return _RATIO_CONTEXT_TOKENS + 1


def _is_sentence_end(text: AnalyzedText, index: int) -> bool:
    is_period = text.get_folded_word(index) == "." and index + 1 < len(text.tokens)
    return is_period and text.cases[index + 1] in (TITLE_CASE, UPPER_CASE)


def _match_single_number(text: AnalyzedText, index: int) -> int | None:
    start, folded = int(text.tokens.starts[index]), text.folded_text
    previous_word = text.get_folded_word(index - 1)
    previous_groups = int(text.groups[index - 1]) if index else 0
    if match := YEAR_ALONE.match(folded, start):
        is_quantity = get_groups_after(text, match.end()) & Group.UNIT or previous_groups & Group.MEASUREMENT
        is_time = previous_word in ("at", "@") or text.get_folded_word(index + 1) in ("hrs", "hours", "h")
        is_ratio = previous_word == ":" and text.get_folded_word(index - 2) == "1"
        return None if is_quantity or is_time or is_ratio else match.end()
    if match := _ORDINAL_ALONE.match(folded, start):
        # "On the 14th" is a date, and "the 5th rib" is not.
        return (
            match.end() if previous_word in ("the", "on") and not _precedes_noun(text, match.end()) else None
        )
    if previous_word in _DASHED_DATE_CUES and (match := _DASHED_MONTH_AND_DAY.match(folded, start)):
        return None if _precedes_noun(text, match.end()) else match.end()
    end = int(text.tokens.ends[index])
    is_short_year = end - start == 2 and folded[max(start - 2, 0) : start] == " '"
    return end if is_short_year else None


def _precedes_noun(text: AnalyzedText, offset: int) -> bool:
    """Return whether the next token on the line is a content word, which makes a number its modifier."""
    index = text.find_next_token(offset)
    is_word = text.get_folded_word(index).isalpha() and not text.tokens.newline_counts[index]
    return is_word and not text.groups[index] & Group.FUNCTION


def _match_calendar_word(text: AnalyzedText, index: int) -> int | None:
    start, folded = int(text.tokens.starts[index]), text.folded_text
    if match := _HOLIDAY.match(folded, start) or _SHORT_WEEKDAY.match(folded, start):
        return match.end()
    if match := WEEKDAY.match(folded, start):
        return None if text.get_folded_word(index - 1) in ("every", "each") else match.end()
    word = text.get_folded_word(index)
    if word in ("mon", "tue", "wed", "thu", "thur", "fri") and text.get_folded_word(index + 1) != "/":
        return int(text.tokens.ends[index])
    if (match := _ORDINAL_WORD_ALONE.match(folded, start)) and not _precedes_noun(text, match.end()):
        return match.end()
    if word in ("sat", "sun") and _WEEKEND_PREFIX.search(folded, max(start - 8, 0), start):
        is_noun = (
            text.get_folded_word(index + 1) in ("exposure", "down", "up")
            or "0" <= text.get_folded_word(index + 1) < ":"
        )
        return None if is_noun else int(text.tokens.ends[index])
    if word not in MONTH_NUMBERS or word == "ago":
        return None
    cue_index = index - 2 if text.get_folded_word(index - 1) == "-" else index - 1
    has_cue = cue_index >= 0 and text.groups[cue_index] & Group.DATE_CUE
    if word in _AMBIGUOUS_MONTHS:
        is_month = has_cue and (text.cases[index] in (TITLE_CASE, LOWER_CASE) or word in ("may", "march"))
    else:
        # The model decides whether "April" without a cue is a month or a name.
        is_month = has_cue or (word not in _NAME_MONTHS and len(word) > 3)
    return int(text.tokens.ends[index]) if is_month else None
