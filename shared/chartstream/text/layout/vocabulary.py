"""The word lists in `rules/layout.txt`. They cover every language, since layout precedes its detection."""

from functools import cache

from chartstream.text.rule_files import RULES_DIRECTORY, read_groups


@cache
def load_layout_words() -> dict[str, frozenset[str]]:
    """Return the lowercase phrases of each group, by the group's name."""
    return {
        " ".join(group.name): frozenset(map(str.lower, group.phrases))
        for group in read_groups(RULES_DIRECTORY / "layout.txt")
    }
