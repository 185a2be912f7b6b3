"""Finds the extent of the list under a lead-in such as "denies the following:"."""

import re

from chartstream.text.patterns import LINE_BREAKS

_BULLET = r"(?:[-–—*•·▪◦‣>+☐☒☑□■✓✔○●]|\(?\d{1,2}[.)]|\(?[a-zA-Z][.)]\s|[\[(].?[\])]|o\s|_+)"

_NEXT_LINE = re.compile(
    rf"(?P<space>\s*[{LINE_BREAKS}])(?P<indent>[^\S{LINE_BREAKS}]*)(?P<bullet>{_BULLET})?(?P<body>[^{LINE_BREAKS}]*)"
)
_LINE_START = re.compile(rf"(?P<indent>\s*)(?P<bullet>{_BULLET})?")
_MIN_SENTENCE_WORDS = 3


def find_list_end(text: str, lead_in_start: int, lead_in_end: int, limit: int) -> int:
    """Return the list's end offset, at most `limit`, or `lead_in_end` if no list follows.

    `lead_in_start` and `lead_in_end` are the character offsets of the lead-in's line.
    """
    lead_in = _LINE_START.match(text, lead_in_start)
    first_item = _NEXT_LINE.match(text, lead_in_end, limit)
    if lead_in is None or first_item is None:
        return lead_in_end
    has_list_format = first_item["bullet"] or len(first_item["indent"]) > len(lead_in["indent"])
    ends_with_colon = text[lead_in_end - 1] == ":"
    if _is_sibling(first_item, lead_in) or not (
        has_list_format or (ends_with_colon and _is_plain_item(first_item, is_first=True))
    ):
        return lead_in_end
    end = first_item.end()
    while (line := _NEXT_LINE.match(text, end, limit)) and _is_list_continuation(line, first_item, lead_in):
        end = line.end()
    return end


def _is_after_blank_line(line: re.Match[str]) -> bool:
    return len(line["space"].splitlines()) > 1


def _is_sibling(line: re.Match[str], lead_in: re.Match[str]) -> bool:
    """Return whether `line` and `lead_in` are items of the same list."""
    same_bullet = bool(lead_in["bullet"] and line["bullet"]) and lead_in["bullet"][-1] == line["bullet"][-1]
    return same_bullet and len(line["indent"]) <= len(lead_in["indent"])


def _is_list_continuation(line: re.Match[str], first_item: re.Match[str], lead_in: re.Match[str]) -> bool:
    if _is_sibling(line, lead_in):
        return False
    is_indented = len(first_item["indent"]) > len(lead_in["indent"])
    depth = len(line["indent"]) - len(first_item["indent"])
    if first_item["bullet"] and line["bullet"]:
        return depth >= -1 and line["bullet"][-1].isalnum() == first_item["bullet"][-1].isalnum()
    if _is_after_blank_line(line):
        return False
    if first_item["bullet"]:
        return depth > 0
    return depth >= 0 if is_indented else _is_plain_item(line, is_first=False)


def _is_plain_item(line: re.Match[str], is_first: bool) -> bool:
    """Return whether a line without bullet or indent is an item: neither a label nor a sentence."""
    body = line["body"].strip()
    if ":" in body:
        return False
    if is_first and not _is_after_blank_line(line):
        return True
    return not body.endswith(".") or len(body.split()) < _MIN_SENTENCE_WORDS or "," in body
