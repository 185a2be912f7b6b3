"""Converts headings to nested sections, by section type and formatting."""

import re
from collections.abc import Sequence
from copy import replace

from chartstream.records.notes import Section
from chartstream.sections.headings import Heading, HeadingMatcher

# Sections that have subsections by organ system or by problem.
_SUBDIVIDED_CATEGORIES = frozenset(
    {
        "review_of_systems",
        "physical_exam",
        "objective",
        "findings",
        "results",
        "hospital_course",
        "vital_signs",
    }
    | {"assessment", "plan", "assessment_and_plan", "impression"}
)
# Entities in these sections are not affirmed, so a run-in section must end with its paragraph.
_SINGLE_PARAGRAPH_CATEGORIES = frozenset({"allergies", "family_history"})
# These lists end with their indentation or at a paragraph of prose, even under a standalone heading.
_LIST_CATEGORIES = frozenset(
    {"resolved_problems", "stopped_medications", "held_medications", "orders", "general_information"}
)
_FIRST_ITEM = re.compile(r"[^\n]*+\n(?:[ \t]*+\n)*+(?P<indent>[ \t]*+)")
_NEW_PARAGRAPH = re.compile(r"\n[ \t]*+\n[ \t]*+(?=[^\W\d_]++(?: [^\s:]++){3})")
_MAX_ACRONYM_LENGTH = 4
_MAX_INDENT = 40


def nest_headings(headings: Sequence[Heading], text: str) -> tuple[Section, ...]:
    """Return sections in order, at most two levels deep. Each ends at the next heading outside it."""
    parents: list[int | None] = []
    top_index: int | None = None
    for index, heading in enumerate(headings):
        if top_index is None or not _is_subsection(heading, headings[top_index], is_first=top_index == 0):
            top_index = index
        parents.append(None if top_index == index else top_index)

    sections = []
    next_start = next_top_start = len(text)
    for heading, parent in zip(reversed(headings), reversed(parents), strict=True):
        category, loinc, is_subheading = heading.section_type or (None, None, False)
        end = next_top_start if parent is None else next_start
        if parent is not None and is_subheading:
            category = loinc = None
        elif heading.empty_end and end == next_start:
            end = min(heading.empty_end, end)
        elif category in _LIST_CATEGORIES and end == next_start:
            end = _find_list_end(heading, text, end)
        elif category in _SINGLE_PARAGRAPH_CATEGORIES and not heading.is_standalone and end == next_start:
            paragraph = _NEW_PARAGRAPH.search(text, heading.start, end)
            end = paragraph.end() if paragraph else end
        sections.append(Section(heading.start, end, heading.text, category, parent, loinc))
        next_start = heading.start
        if parent is None:
            next_top_start = heading.start
    return tuple(reversed(sections))


def _find_list_end(heading: Heading, text: str, limit: int) -> int:
    first_item = _FIRST_ITEM.match(text, heading.start, limit)
    if first_item is None:
        return limit
    indent = len(first_item["indent"])
    if indent > heading.indent:
        boundary = re.compile(rf"\n[ \t]{{0,{min(heading.indent, _MAX_INDENT)}}}+(?=\S)")
    else:
        boundary = _NEW_PARAGRAPH if heading.is_standalone else re.compile(r"\n(?=\w)")
    match = boundary.search(text, first_item.end() if heading.is_standalone else heading.start, limit)
    return match.end() if match else limit


def categorize_sections(declared: Sequence[Section], matcher: HeadingMatcher) -> tuple[Section, ...]:
    """Assign categories to the sections that a format declared, by LOINC code or else by heading."""
    sections = []
    for section in declared:
        category, loinc, is_subheading = matcher.get_section_type(section.heading) or (None, None, False)
        if is_subheading and section.parent is not None:
            category = loinc = None
        category = section.category or matcher.category_by_loinc.get(section.loinc or "") or category
        sections.append(replace(section, category=category, loinc=section.loinc or loinc))
    return tuple(sections)


def _is_subsection(heading: Heading, top: Heading, is_first: bool) -> bool:
    if top.empty_end:
        return False
    if top.depth:
        return heading.depth > top.depth or (not heading.depth and not _is_section(heading))
    top_category = top.section_type.category if top.section_type else None
    if heading.depth and heading.section_type is None and top_category in _SUBDIVIDED_CATEGORIES:
        return True  # "# Anemia" is a problem list item.
    is_lower_level = (
        top.is_uppercase and len(top.text) > _MAX_ACRONYM_LENGTH and not heading.is_uppercase
    ) or heading.indent > top.indent + 1
    if heading.section_type and heading.section_type.is_subheading:
        if heading.section_type.category:
            allows_subheading = top_category in ("physical_exam", "review_of_systems", "objective")
            return allows_subheading and (is_lower_level or not heading.follows_blank_line)
        return (
            top_category in _SUBDIVIDED_CATEGORIES
            or top_category == "family_history"
            or is_lower_level
            or not heading.follows_blank_line
        )
    if heading.section_type:
        return top_category is not None and heading.indent > top.indent + 1
    if is_lower_level:
        return not (
            heading.follows_blank_line
            and heading.is_standalone
            and top_category not in _SUBDIVIDED_CATEGORIES
        )
    is_prominent = heading.is_uppercase and len(heading.text) > _MAX_ACRONYM_LENGTH
    if heading.follows_blank_line:
        return top.is_standalone and not heading.is_standalone and not is_prominent
    if top.follows_blank_line and not is_first:
        return not (
            heading.is_standalone and top.is_standalone and top_category not in _SUBDIVIDED_CATEGORIES
        )
    return (top.is_standalone and not heading.is_standalone and not is_prominent) or (
        top_category in _SUBDIVIDED_CATEGORIES and not heading.is_standalone
    )


def _is_section(heading: Heading) -> bool:
    return heading.section_type is not None and not heading.section_type.is_subheading and not heading.indent
