"""Assembly of a report's inline OBX and NTE values into text, with a section per OBX-3."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from chartstream.readers.content import ExtractedText
from chartstream.readers.extractors import detect_markup, extract_decoded_text
from chartstream.readers.hl7.parser import Segment
from chartstream.records.notes import Section

TEXT_TYPES = ("TX", "FT", "ST", "")
CODED_TYPES = ("CE", "CWE", "CNE")

_MAX_HEADING_CHARACTERS = 200
_TABLE_HEADER = "Observation\tResult"
# The observation id suffixes of narrative reports, as in `71020&IMP`.
_HEADING_BY_SUFFIX = {"IMP": "Impression", "GDT": "Description", "REC": "Recommendation", "ADT": "Addendum"}
_CONCLUSION = re.compile(r"\b(?:diagnos[ie]s|impression|conclusion)\b", re.IGNORECASE)
_SECTION_NAME = re.compile(r"family|allerg|immuniz|medication|problem|history|diagnos[ie]s|impression", re.I)
_DOCUMENT_NAME = re.compile(r"\b(?:notes?|report|summary|document|physical|text|line)\b", re.IGNORECASE)
_INNER_HEADING = re.compile(
    r"^[ \t]{0,8}(?:family h|fhx?\b|allerg|social h|past |review of s|assessment|impression|plan\b)"
    r"[\w /&]{0,30}:",
    re.IGNORECASE | re.MULTILINE,
)
_LAST_CONTROL_WORD = re.compile(r"(?<!\\)\\([a-z]{1,32})\Z")
_FIRST_LETTERS = re.compile(r"[a-z]{1,32}")
_RTF_WORDS_WITHOUT_PARAMETER = {
    *("par", "pard", "line", "tab", "cell", "row", "plain", "page", "sect", "sectd", "ulnone", "intbl"),
    *("trowd", "bullet", "emdash", "endash"),
}


class _Label(NamedTuple):
    heading: str = ""
    loinc: str | None = None


def is_coded_conclusion(segment: Segment) -> bool:
    """Return whether the OBX `segment` gives a diagnosis or an impression as a code."""
    return segment.value_type in CODED_TYPES and bool(_CONCLUSION.search(_parse_label(segment).heading))


def build_narrative(segments: Sequence[Segment]) -> ExtractedText:
    """Join the values of `segments`, one per line. Coded results become a table at the end."""
    results = [item for item in segments if _is_coded_result(item)]
    segments = [item for item in segments if not _is_coded_result(item)]
    if _declares_sections(segments):
        groups = [
            (label, _extract_lines([_get_value(segment) for _, segment in members]))
            for label, members in groupby(_iter_labelled(segments), key=itemgetter(0))
        ]
        narrative = _join_sections(groups)
    else:
        narrative = _extract_lines(list(map(_get_value, segments)))
    rows = [
        f"{_parse_label(item).heading}\t{' '.join(value.split())}"
        for item in results
        for value in _get_value(item).splitlines()
    ]
    if not rows:
        return narrative
    return narrative._replace(text="\n".join((narrative.text, "", _TABLE_HEADER, *rows)))


def _is_coded_result(segment: Segment) -> bool:
    return segment.value_type in CODED_TYPES and not is_coded_conclusion(segment)


def _get_value(segment: Segment) -> str:
    if segment.name == "NTE":
        return segment.get_text(3)
    if segment.value_type in TEXT_TYPES:
        return segment.get_text(5)
    # The original text, the display text or the alternate text.
    return "\n".join(filter(None, (parts[8] or parts[1] or parts[4] for parts in segment.iter_components(5))))


def _parse_label(segment: Segment) -> _Label:
    code, name, system, alternate_code, alternate_name, alternate_system, *_ = next(
        segment.iter_components(3)
    )
    code, _, suffix = code.partition(segment.syntax.subcomponent)
    heading = (
        _HEADING_BY_SUFFIX.get(suffix or code)
        or name
        or alternate_name
        or ("" if any(map(str.isdigit, code)) else code.replace("_", " "))
    )
    loinc = code if system == "LN" else alternate_code if alternate_system == "LN" else None
    heading = " ".join(heading[:_MAX_HEADING_CHARACTERS].split()).rstrip(":")
    return _Label(heading, loinc[:_MAX_HEADING_CHARACTERS] if loinc else None)


def _iter_labelled(segments: Sequence[Segment]) -> Iterator[tuple[_Label, Segment]]:
    """Pair each segment with its label. An NTE, or an OBX with no label, continues the previous section."""
    label, previous_field = _Label(), ""
    for segment in segments:
        if segment.name == "OBX" and (field := segment.get_raw_field(3)) not in ("", previous_field):
            label, previous_field = _parse_label(segment), field
            # A label such as "Progress note" or "Line 2" names the document, not a part of it.
            if _DOCUMENT_NAME.search(label.heading) and not _SECTION_NAME.search(label.heading):
                label = _Label()
        yield label, segment


def _declares_sections(segments: Sequence[Segment]) -> bool:
    """Return whether OBX-3 names sections. One label throughout usually names the study or the document."""
    # One RTF or HTML document can span segments with different labels.
    if not segments or detect_markup(_get_value(segments[0])):
        return False
    labels = {label for label, _ in _iter_labelled(segments)}
    if len(labels) > 1:
        return True
    heading = labels.pop().heading
    return bool(_SECTION_NAME.search(heading)) and not _DOCUMENT_NAME.search(heading)


def _join_sections(groups: Sequence[tuple[_Label, ExtractedText]]) -> ExtractedText:
    # Declared sections disable heading detection. If the text has headings too, leave all to detection.
    is_declared = all(
        heading[0].strip(" \t:").lower() == label.heading.lower()
        for label, body in groups
        for heading in _INNER_HEADING.finditer(body.text)
    )
    terminator = "\n" if is_declared else ":\n"
    blocks: list[str] = []
    sections = []
    start = 0
    for label, body in groups:
        if not (text := body.text.strip("\r\n")).strip():
            continue
        has_heading = text.lstrip().lower().startswith(f"{label.heading.lower()}:")
        blocks.append(text if has_heading or not label.heading else label.heading + terminator + text)
        if is_declared and any(label):
            sections.append(Section(start, start + len(blocks[-1]), label.heading, None, None, label.loinc))
        start += len(blocks[-1]) + 2
    return ExtractedText("\n\n".join(blocks), tuple(sections) or None)


def _extract_lines(lines: Sequence[str]) -> ExtractedText:
    text = "\n".join(lines)
    if "rtf" in (detect_markup(text), detect_markup("".join(lines))):
        pieces = list(filter(None, lines))
        text = pieces[0] + "".join(
            _get_rtf_separator(left, right) + right for left, right in pairwise(pieces)
        )
    return extract_decoded_text(text)


def _get_rtf_separator(left: str, right: str) -> str:
    """Return a line break if it ended a control word, or nothing if the sender cut at a fixed width."""
    word = _LAST_CONTROL_WORD.search(left[-34:])
    if word is None:
        return ""
    letters = _FIRST_LETTERS.match(right)
    if letters and word[1] + letters[0] in _RTF_WORDS_WITHOUT_PARAMETER:
        return ""
    is_complete = word[1] in _RTF_WORDS_WITHOUT_PARAMETER and not right.startswith(" ")
    return "\n" if is_complete or right[0].isupper() else ""
