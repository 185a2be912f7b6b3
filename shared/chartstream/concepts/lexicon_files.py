"""Detects the format of lexicon files, and reads delimited tables and OBO ontologies."""

import csv
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from chartstream.concepts import csv_files, rrf_files
from chartstream.concepts.terms import Term, find_sibling, normalize_system, read_lines
from chartstream.core.errors import ChartstreamError

type Reader = Callable[[Iterator[str], Path], Iterator[Term]]

COMPILED_SUFFIX = ".npz"

_SEPARATORS = "\t,;|"
_MAX_HEADER_LINE, _MAX_HEADER_CHARACTERS = 20, 4096
_COLUMN_NAMES = {"code": "id", "cui": "id"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".obo"}
# The main file of each publisher's release, and the files that are read with it.
_COMPANIONS_BY_NAME = {
    "MRCONSO": ("MRSTY",),
    "RXNCONSO": ("RXNREL",),
    "CONCEPT": ("CONCEPT_SYNONYM", "CONCEPT_RELATIONSHIP"),
    "LOINC": (),
}
# Where the releases of UMLS, RxNorm and LOINC keep their main file.
_RELEASE_SUBDIRECTORIES = ("META", "rrf", "LoincTable")

_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s+EXACT\b')
_OBO_TRAILER = re.compile(r"\s+(?:!.*|\{.*\}\s*)$")
_OBO_ESCAPE = re.compile(r"\\(.)")


def read_terms(path: Path) -> Iterator[Term]:
    """Yield the terms of a lexicon in any supported format, optionally gzipped, or of a directory of them.

    Raises:
        ChartstreamError: If a file is unreadable, not UTF-8 or malformed.
    """
    for file in find_lexicon_files(path):
        with _translate_errors(file):
            lines = read_lines(file)
            head = list(islice(lines, _MAX_HEADER_LINE))
            yield from (_detect_reader(head, file) or _read_table)(chain(head, lines), file)


def find_lexicon_files(path: Path) -> list[Path]:
    """Return the lexicons in the directory `path`, in name order, or `path` itself if it is a file.

    A publisher's companion file, such as CONCEPT_SYNONYM, stands for its main file.

    Raises:
        ChartstreamError: If the directory contains no lexicon.
    """
    with _translate_errors(path):
        if not path.is_dir():
            main_names = [name for name, names in _COMPANIONS_BY_NAME.items() if _get_name(path) in names]
            return [(path.is_file() and main_names and find_sibling(path, main_names[0])) or path]
        directories = [path, *filter(Path.is_dir, (path / name for name in _RELEASE_SUBDIRECTORIES))]
        files = [file for directory in directories for file in sorted(directory.iterdir()) if file.is_file()]
    if lexicons := list(filter(_is_lexicon, files)):
        return lexicons
    raise ChartstreamError(
        f"{path}: the directory contains no lexicon: a table with the columns term and id, an OBO file, "
        f"MRCONSO.RRF, RXNCONSO.RRF, Loinc.csv, CONCEPT.csv or a compiled {COMPILED_SUFFIX} file"
    )


def find_source_files(path: Path) -> list[Path]:
    """Return the lexicon file `path`, and the companion files that are read with it."""
    names = chain.from_iterable(_COMPANIONS_BY_NAME.values()) if path.is_file() else ()
    return [path, *filter(None, (find_sibling(path, name) for name in names))]


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ChartstreamError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise ChartstreamError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _get_name(path: Path) -> str:
    return path.name.partition(".")[0].upper()


def _is_lexicon(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    if path.suffix == COMPILED_SUFFIX or _get_name(path) in _COMPANIONS_BY_NAME:
        return True
    if _TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)):
        return False
    if "readme" in path.name.lower():
        return False
    with _translate_errors(path):
        head = list(islice(read_lines(path), _MAX_HEADER_LINE))
        return _detect_reader(head, path) is not None or any(map(_parse_header, head))


def _detect_reader(head: list[str], path: Path) -> Reader | None:
    """Return the reader for a file that starts with the lines `head`, unless it is a plain table."""
    first_line = head[0][:_MAX_HEADER_CHARACTERS] if head else ""
    for pattern, reader in (
        (rrf_files.UMLS_ROW, rrf_files.read_umls),
        (rrf_files.RXNORM_ROW, rrf_files.read_rxnorm),
        (csv_files.LOINC_HEADER, csv_files.read_loinc),
        (csv_files.OMOP_HEADER, csv_files.read_omop),
    ):
        if pattern.match(first_line):
            return reader
    if ".obo" in path.name.lower() or any(line.startswith(("format-version:", "[Term]")) for line in head):
        return lambda lines, _: _read_obo(lines)
    return None


def _parse_header(line: str) -> tuple[list[str], str] | None:
    """Return the column names and the separator, if `line` is the header of a table of terms."""
    for separator in _SEPARATORS:
        names = (name.strip().lower() for name in next(csv.reader([line], delimiter=separator), []))
        header = [_COLUMN_NAMES.get(name, name) for name in names]
        if "term" in header and "id" in header:
            return header, separator
    return None


def _read_table(lines: Iterator[str], path: Path) -> Iterator[Term]:
    for header_line, line in enumerate(islice(lines, _MAX_HEADER_LINE), start=1):
        if header := _parse_header(line):
            return _read_rows(lines, *header, path, header_line)
        if csv_files.OMOP_SYNONYM_HEADER.match(line[:_MAX_HEADER_CHARACTERS]):
            raise ChartstreamError(f"{path}: CONCEPT_SYNONYM needs OMOP's CONCEPT file in the same directory")
    raise ChartstreamError(f"{path}: no header row with the columns term and id")


def _read_rows(
    lines: Iterator[str], header: list[str], separator: str, path: Path, header_line: int
) -> Iterator[Term]:
    for line_number, line in enumerate(lines, start=header_line + 1):
        row = line.split(separator)
        if '"' in line:  # Parse each line separately, so an unmatched quote cannot consume later rows.
            quoted = next(csv.reader([line], delimiter=separator))
            row = quoted if len(quoted) >= len(header) else row
            if len(row) < len(header) and line.count('"') % 2:
                raise ChartstreamError(
                    f"{path}:{line_number}: a quote is not closed. Keep each row on one line."
                )
        if len(row) > len(header) and "".join(row[len(header) :]).strip():
            raise ChartstreamError(
                f"{path}:{line_number}: more cells than columns. Quote a term that contains {separator!r}."
            )
        cells = dict(zip(header, map(str.strip, row), strict=False))
        if text := cells.get("term"):
            code = cells.get("id", "")
            system = normalize_system(cells.get("system") or _get_code_prefix(code))
            is_preferred = cells.get("preferred", "").lower() in ("1", "true", "yes")
            yield Term(text, cells.get("class", ""), code, system, is_preferred)


def _get_code_prefix(code: str) -> str:
    return code.partition(":")[0] if ":" in code else ""


def _read_obo(lines: Iterator[str]) -> Iterator[Term]:
    """Yield each non-obsolete term's name and EXACT synonyms. Other synonym scopes give wrong codes."""
    stanza, tags = "", list[tuple[str, str]]()
    for line in chain(map(str.strip, lines), ["[]"]):
        if not line.startswith("["):
            tag, _, value = line.partition(":")
            tags.append((tag, value.strip()))
            continue
        values = {
            tag: _OBO_TRAILER.sub("", value) for tag, value in tags if tag in ("id", "name", "is_obsolete")
        }
        if stanza == "[Term]" and "id" in values and values.get("is_obsolete") != "true":
            synonyms = (_EXACT_SYNONYM.match(value) for tag, value in tags if tag == "synonym")
            for index, name in enumerate([values.get("name"), *(match[1] for match in synonyms if match)]):
                if name:
                    yield Term(
                        _OBO_ESCAPE.sub(r"\1", name),
                        "",
                        values["id"],
                        _get_code_prefix(values["id"]),
                        index == 0,
                    )
        stanza, tags = line, []
