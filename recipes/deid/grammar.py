"""Expands templates into text with labelled surrogate identifiers.

A grammar file holds rules. `[name]` starts a rule, and `[name TYPE]` one whose text is an identifier of that
type. Its alternatives follow, divided by line ends or " | ". In an alternative, `<name>` expands a rule or a
list, `{a,b}` picks one option, `~` is a line break, `¦` is a vertical bar, and `<=9A>` draws a digit for each
9, a nonzero digit for each 1 and a capital for each A.
"""

import random
import re
import string
from collections.abc import Callable
from pathlib import Path

from chartstream.deid.identifiers import Identifier, IdentifierType

_RULE_HEADER = re.compile(r"\[(\w+)(?: ([A-Z]+))?\]")
_CHOICE = re.compile(r"\{([^{}]*)\}")
_REFERENCE = re.compile(r"<(=[^<>]+|\w+)>")
_ALPHABETS = {"9": string.digits, "1": string.digits[1:], "A": string.ascii_uppercase}
_ESCAPES = str.maketrans({"~": "\n", "¦": "|", "‚": ","})


class TextBuilder:
    """Accumulates a text and its identifiers."""

    def __init__(self) -> None:
        self.text = ""
        self.identifiers: list[Identifier] = []

    def append(self, text: str, identifier_type: IdentifierType | None = None) -> None:
        if identifier_type:
            self.identifiers.append(Identifier(len(self.text), len(self.text) + len(text), identifier_type))
        self.text += text


class Grammar:
    """Rules from files, and functions that draw from lists. A later file's rule replaces an earlier one."""

    def __init__(self, paths: list[Path], lists: dict[str, Callable[[], str]], rng: random.Random) -> None:
        self._lists, self._rng = lists, rng
        self._rules: dict[str, tuple[IdentifierType | None, list[str]]] = {}
        for path in paths:
            alternatives: list[str] = []
            for line in path.read_text(encoding="utf-8").splitlines():
                if header := _RULE_HEADER.fullmatch(line):
                    alternatives = []
                    self._rules[header[1]] = (IdentifierType[header[2]] if header[2] else None, alternatives)
                elif line and not line.startswith("# "):
                    alternatives.extend(line.split(" | "))

    def expand(self, template: str, builder: TextBuilder) -> None:
        """Append the expansion of `template` to `builder`."""
        replacement_count = 1
        while replacement_count:
            template, replacement_count = _CHOICE.subn(
                lambda match: self._rng.choice(match[1].split(",")), template
            )
        for index, part in enumerate(_REFERENCE.split(template)):
            if index % 2 == 0:
                builder.append(part.translate(_ESCAPES))
            elif part.startswith("="):
                builder.append("".join(self._rng.choice(_ALPHABETS.get(each, each)) for each in part[1:]))
            elif part in self._lists:
                builder.append(self._lists[part]())
            else:
                self._expand_rule(part, builder)

    def _expand_rule(self, name: str, builder: TextBuilder) -> None:
        identifier_type, alternatives = self._rules[name]
        if identifier_type is None:
            self.expand(self._rng.choice(alternatives), builder)
            return
        inner = TextBuilder()
        self.expand(self._rng.choice(alternatives), inner)
        change_case = self._rng.choices((str, str.upper, str.lower), (90, 7, 3))[0]
        builder.append(change_case(inner.text), identifier_type)
