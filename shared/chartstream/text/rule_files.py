"""The format of cue and heading files: phrases in named groups.

    # A comment.
    [negated before]
    denies | no {sign,signs} of | {completely,} free of

Phrases are separated by line breaks or " | ". Braces expand to alternatives, as in a shell.
"""

import re
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path

from chartstream.core.errors import ChartstreamError

RULES_DIRECTORY = Path(__file__).parent / "rules"
MAX_ALTERNATIVES = 10_000

_GROUP = re.compile(r"\[\s*+(\w[\w -]++)\s*+\]")
_BRACES = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class RuleGroup:
    """The phrases under one `[group name]`. `location` is its `file:line`, for error messages.

    `name` is in lowercase, and `label` is its last word as written.
    """

    name: tuple[str, ...]
    location: str
    label: str
    phrases: list[str] = field(default_factory=list)

    @property
    def is_shipped(self) -> bool:
        return self.location.startswith(str(RULES_DIRECTORY))


def read_groups(path: Path) -> list[RuleGroup]:
    """Parse a rule file. Raise `ChartstreamError` if it is unreadable, not UTF-8 or malformed."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise ChartstreamError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ChartstreamError(f"{path}: {error.strerror}") from None
    groups: list[RuleGroup] = []
    for line_number, line in enumerate(map(str.strip, lines), start=1):
        location = f"{path}:{line_number}"
        if not line or line.startswith("#"):
            continue
        if name := _GROUP.fullmatch(line):
            groups.append(RuleGroup(tuple(name[1].lower().split()), location, name[1].split()[-1]))
        elif groups:
            for pattern in line.split("|"):
                groups[-1].phrases.extend(expand_braces(pattern, location))
        else:
            raise ChartstreamError(
                f"{location}: a phrase must follow a group name; add a [group name] line above it"
            )
    return groups


def expand_braces(pattern: str, location: str) -> list[str]:
    """Expand "{a,b}" as a shell does. `location` prefixes the message of a `ChartstreamError`."""
    parts = _BRACES.split(pattern)
    if any(brace in part for part in parts for brace in "{}"):
        raise ChartstreamError(
            f"{location}: braces must be closed, not nested, and contain comma-separated options"
        )
    choices = [part.split(",") if index % 2 else [part] for index, part in enumerate(parts)]
    if prod(map(len, choices)) > MAX_ALTERNATIVES:
        raise ChartstreamError(
            f"{location}: braces expand to more than {MAX_ALTERNATIVES:,} phrases; split the pattern"
        )
    return [phrase for choice in product(*choices) if (phrase := " ".join("".join(choice).split()))]
