"""brat standoff format. Comments, normalizations, and relations other than modifier links are ignored."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from chartstream.annotation.formats.base import AnnotatedDocument, ExportBatch, assign_colors, write_text
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile
from chartstream.annotation.formats.offsets import CODE_POINTS, RawAnnotation
from chartstream.annotation.formats.relations import (
    ENTITY_RELATIONS,
    MODIFIER_COLOR,
    MODIFIER_RELATION,
    Relation,
    attach_modifiers,
    detach_modifiers,
)
from chartstream.annotation.formats.standoff import (
    UNREVIEWED,
    add_unreviewed_marker,
    assign_file_stems,
    build_standoff_document,
    read_index,
    write_index,
)
from chartstream.records.notes import Note

SUFFIX = ".ann"

_TEXT_BOUND = re.compile(r"(T\S*)\s+(\S+) (\d{1,9} \d{1,9}(?:; ?\d{1,9} \d{1,9})*)(?:\s(.*))?")
_EVENT = re.compile(r"(E\S*)\s+\S+:(T\S*).*")
_ATTRIBUTE = re.compile(r"[AM]\S*\s+(\S+) (\S+)(?: (.*))?")
_RELATION = re.compile(r"R\S*+\s++(\S++) [^\s:]++:(\S++) [^\s:]++:(\S++).*")
_IGNORED_LINE = re.compile(r"(?:[RN#*]\S*\t.*)?")
# An annotation occupies one line of the file, so spans are split into fragments at line breaks.
_FRAGMENT = re.compile(r"\S+(?:[ \t]+\S+)*")


def matches_format(file: AnnotationFile) -> bool:
    return file.path.suffix.lower() == SUFFIX


def read(file: AnnotationFile) -> Iterator[AnnotatedDocument]:
    index = read_index(file.path.parent)

    def get_original_name(name: str) -> str:
        return index.names.get(name, name)

    raw_annotations: dict[str, RawAnnotation] = {}
    triggers: dict[str, str] = {}
    attributes: list[tuple[str, str, str]] = []
    relations: list[Relation[str]] = []
    for location, line in file.iter_lines():
        if match := _TEXT_BOUND.fullmatch(line):
            if match[1] in raw_annotations:
                raise AnnotationError(
                    location, "duplicate annotation id; each T id must be unique in the file"
                )
            fragments = [(int(start), int(end)) for start, end in map(str.split, match[3].split(";"))]
            raw_annotations[match[1]] = RawAnnotation(
                location, get_original_name(match[2]), fragments, match[4]
            )
        elif match := _EVENT.fullmatch(line):
            triggers[match[1]] = match[2]
        elif match := _ATTRIBUTE.fullmatch(line.rstrip()):
            attributes.append((match[2], get_original_name(match[1]), get_original_name(match[3] or "true")))
        elif match := _RELATION.fullmatch(line):
            relations.append(Relation(*match.groups()))
        elif not _IGNORED_LINE.fullmatch(line.strip()):
            raise AnnotationError(location, "this line is not a brat annotation")
    for target, name, value in attributes:
        if raw_annotation := raw_annotations.get(triggers.get(target, target)):
            raw_annotation.attributes[name] = value
    resolved = [
        Relation(name, raw_annotations[source], raw_annotations[target])
        for name, source, target in relations
        if source in raw_annotations and target in raw_annotations
    ]
    entities = attach_modifiers(raw_annotations.values(), resolved, index.region_types)
    yield build_standoff_document(file.path, file.path.with_suffix(".txt"), entities, CODE_POINTS, index)


def write(batch: ExportBatch, directory: Path) -> None:
    notes, brat_names = assign_file_stems(batch.notes), _build_brat_names(batch)
    for stem, note in notes.items():
        write_text(directory / f"{stem}.txt", note.text)
        write_text(directory / f"{stem}{SUFFIX}", "".join(_iter_annotation_lines(note, batch, brat_names)))
    write_text(directory / "annotation.conf", _render_annotation_conf(batch, brat_names))
    write_text(directory / "visual.conf", _render_visual_conf(batch, brat_names))
    escaped_names = {brat_name: name for name, brat_name in brat_names.items() if brat_name != name}
    write_index(directory, notes, escaped_names, batch.region_types)


def _build_brat_names(batch: ExportBatch) -> dict[str, str]:
    """Map each name to a unique brat name: ASCII letters, digits, `_` and `-`, with no leading `-`."""
    values = (value for values in batch.attributes.values() for value in values)
    names: dict[str, str] = {}
    for name in dict.fromkeys([UNREVIEWED, *batch.region_types, *batch.classes, *batch.attributes, *values]):
        brat_name = re.sub(r"^-|[^A-Za-z0-9_-]", "_", name)
        while brat_name in names:
            brat_name += "_"
        names[brat_name] = name
    return {name: brat_name for brat_name, name in names.items()}


def _iter_annotation_lines(note: Note, batch: ExportBatch, brat_names: dict[str, str]) -> Iterator[str]:
    attribute_numbers = count(1)
    regions, relations = detach_modifiers(add_unreviewed_marker(note), batch.region_types)
    for number, span in enumerate(regions, 1):
        fragments = list(_FRAGMENT.finditer(note.text, span.start, span.end))
        offsets = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        quote = " ".join(fragment[0] for fragment in fragments)
        yield f"T{number}\t{brat_names[span.label]} {offsets}\t{quote}\n"
        for name, value in span.attributes.items():
            yield f"A{next(attribute_numbers)}\t{brat_names[name]} T{number} {brat_names[value]}\n"
    for number, (name, source, target) in enumerate(relations, 1):
        yield f"R{number}\t{name} Arg1:T{source + 1} Arg2:T{target + 1}\n"


def _render_annotation_conf(batch: ExportBatch, brat_names: dict[str, str]) -> str:
    classes = "|".join(brat_names[name] for name in batch.classes)
    targets = {MODIFIER_RELATION: "|".join(batch.region_types)} | dict.fromkeys(ENTITY_RELATIONS, classes)
    lines = [
        "[entities]",
        *(brat_names[name] for name in (*batch.classes, *batch.region_types, UNREVIEWED)),
        "[relations]",
        *(f"{name}\tArg1:{classes}, Arg2:{target}" for name, target in targets.items() if batch.region_types),
        "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>",
        "[events]",
        "[attributes]",
        *(
            f"{brat_names[name]}\tArg:<ENTITY>, Value:{'|'.join(brat_names[value] for value in values)}"
            for name, values in batch.attributes.items()
        ),
    ]
    return "\n".join(lines) + "\n"


def _render_visual_conf(batch: ExportBatch, brat_names: dict[str, str]) -> str:
    drawing = [f"{brat_names[name]}\tbgColor:#{color.hex()}" for name, color in assign_colors(batch).items()]
    drawing += [f"{name}\tbgColor:{MODIFIER_COLOR}" for name in batch.region_types]
    return "\n".join(["[labels]", "[drawing]", *drawing, f"{UNREVIEWED}\tbgColor:#ff6666"]) + "\n"
