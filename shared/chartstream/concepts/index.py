"""The compiled lexicon: terms sorted by key, in arrays that load without parsing."""

import hashlib
import os
import tempfile
import zipfile
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self, cast

import numpy as np

from chartstream.concepts.conventions import iter_modifier_variants, strip_default_clauses
from chartstream.concepts.lexicon_files import COMPILED_SUFFIX, find_source_files, read_terms
from chartstream.concepts.semantic_groups import DRUG, get_domain
from chartstream.concepts.tables import WORD_LISTS
from chartstream.concepts.terms import Role, Term, normalize_system
from chartstream.concepts.words import compute_key, compute_rules_checksum, hash_word
from chartstream.core.arrays import Int64Array, UInt8Array
from chartstream.core.errors import ChartstreamError

FORMAT_VERSION = 2

_MIN_CACHED_BYTES = 100_000
_MAX_CONVENTION_CHARACTERS = 300
_SALTS = WORD_LISTS["drug salt"]
_FIELD_SEPARATOR = "\x1f"


class TermIndex(NamedTuple):
    """Sorted keys in `hashes`, and each one's byte range in `rows`. Field names are the `.npz` keys."""

    hashes: Int64Array
    starts: Int64Array
    ends: Int64Array
    rows: UInt8Array

    @classmethod
    def from_terms(cls, terms: Iterable[Term]) -> Self:
        keys, starts, ends, rows = array("q"), array("q"), array("q"), bytearray()
        for term in terms:
            if term.code:
                start = len(rows)
                rows += _encode_term(term)
                for key in _compute_keys(term):
                    keys.append(key)
                    starts.append(start)
                    ends.append(len(rows))
        order = np.argsort(keys, kind="stable")
        columns = (np.array(column, np.int64)[order] for column in (keys, starts, ends))
        return cls(*columns, np.frombuffer(rows, np.uint8))  # type: ignore[call-arg, arg-type]

    def find_terms(self, key: int) -> list[Term]:
        """Return the terms that are indexed under `key`, in file order."""
        terms = []
        index = int(self.hashes.searchsorted(key))
        while index < len(self.hashes) and self.hashes[index] == key:
            terms.append(_decode_term(self.rows[self.starts[index] : self.ends[index]].tobytes()))
            index += 1
        return terms

    def iter_terms(self, version: int = FORMAT_VERSION) -> Iterator[Term]:
        """Yield each term once, in file order. `version` is the format of `rows`."""
        decode = _decode_term if version == FORMAT_VERSION else _decode_version_1_term
        starts, indexes = np.unique(self.starts, return_index=True)
        rows = self.rows.tobytes()
        for start, end in zip(starts.tolist(), self.ends[indexes].tolist(), strict=True):
            yield decode(rows[start:end])

    def save(self, path: Path) -> None:
        """Write the index atomically, since several workers may compile one lexicon concurrently."""
        with tempfile.TemporaryDirectory(dir=path.parent) as directory:
            temporary_path = Path(directory) / f"index{COMPILED_SUFFIX}"
            np.savez(temporary_path, version=FORMAT_VERSION, rules=compute_rules_checksum(), **self._asdict())
            temporary_path.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Load a compiled lexicon. If its keys were computed under other rules, its terms are reindexed."""
        try:
            with np.load(path) as arrays:
                version = int(arrays["version"])
                if version <= FORMAT_VERSION:
                    index = cls(*(arrays[name] for name in cls._fields))
                    is_current = version == FORMAT_VERSION and arrays["rules"] == compute_rules_checksum()
                    return index if is_current else cls.from_terms(index.iter_terms(version))
        except OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile:
            raise ChartstreamError(
                f"{path}: not a readable compiled lexicon; create it with Lexicon.save"
            ) from None
        raise ChartstreamError(f"{path}: lexicon format is not version {FORMAT_VERSION}; compile it again")


def compute_code_key(system: str, code: str) -> int:
    """Return the key under which a code with an OMOP id is indexed."""
    return hash_word(f"{system}{_FIELD_SEPARATOR}{code}")


def open_index(path: Path) -> TermIndex:
    """Load a compiled lexicon, or compile a source file. A large one is cached until its files change."""
    if path.suffix == COMPILED_SUFFIX:
        return TermIndex.load(path)
    cache_path = _get_cache_path(path)
    if cache_path:
        with suppress(ChartstreamError):
            return TermIndex.load(cache_path)
    index = TermIndex.from_terms(read_terms(path))
    if not len(index.hashes):
        raise ChartstreamError(f"{path}: contains no term with an id")
    if cache_path:
        with suppress(OSError):  # The cache is optional, and its directory may be read-only.
            cache_path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            for outdated in cache_path.parent.glob(f"*{COMPILED_SUFFIX}"):
                outdated.unlink()
            index.save(cache_path)
    return index


def _compute_keys(term: Term) -> set[int]:
    """Return the keys of the term's text, of its code, and of the shorter names that imply it.

    Those omit what ICD's conventions make optional, or the salt of a drug.
    """
    texts = {term.text}
    if get_domain(term.category) == DRUG:
        name, _, last_word = term.text.lower().rpartition(" ")
        if last_word in _SALTS and name.isalpha() and name not in _SALTS and term.preferred:
            texts.add(name)
    elif len(term.text) <= _MAX_CONVENTION_CHARACTERS:
        if " (" in term.text or " [" in term.text or term.text.startswith("("):
            texts.update(iter_modifier_variants(term.text))
        if term.system.startswith("ICD") or not term.system:
            texts.update([strip_default_clauses(text) for text in texts])
    keys = set(map(compute_key, texts))
    if term.concept_id and term.preferred:
        keys.add(compute_code_key(term.system, term.code))
    return keys - {0}


def _encode_term(term: Term) -> bytes:
    concept_ids = (str(term.concept_id or ""), str(term.standard_concept_id or ""))
    fields = ("P" * term.preferred, term.role, *concept_ids, term.system, term.code, term.category, term.text)
    return _FIELD_SEPARATOR.join(fields).encode()


def _decode_term(row: bytes) -> Term:
    preferred, role, *concept_ids, system, code, category, text = row.decode().split(_FIELD_SEPARATOR, 7)
    concept_id, standard_id = (int(value or 0) for value in concept_ids)
    return Term(text, category, code, system, bool(preferred), cast("Role", role), concept_id, standard_id)


def _decode_version_1_term(row: bytes) -> Term:
    preferred, system, code, category, text = row.decode().split(_FIELD_SEPARATOR, 4)
    return Term(text, category, code, normalize_system(system), bool(preferred))


def _get_cache_path(path: Path) -> Path | None:
    file_stats = [file.stat() for file in find_source_files(path) if file.is_file()]
    if sum(stat.st_size for stat in file_stats) < _MIN_CACHED_BYTES:
        return None
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    fingerprint = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in file_stats]
    directory, name = (
        hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        for key in (path.resolve(), (fingerprint, FORMAT_VERSION, compute_rules_checksum()))
    )
    return cache_home / "chartstream" / "lexicons" / directory / f"{name}{COMPILED_SUFFIX}"
