"""Language detection, and the rule files of each language."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from chartstream.core.errors import ChartstreamError
from chartstream.text.rule_files import RULES_DIRECTORY, RuleGroup, read_groups
from chartstream.text.tokenizer import Tokens, tokenize

_RULE_FILES = ("cues.txt", "headings.txt", "terms.txt")
_DETECTION_TOKEN_COUNT = 80


def detect_language(tokens: Tokens, default: str) -> str:
    """Return the shipped language with the most common words among the first tokens.

    `default` wins ties, and is always returned if it is not a shipped language.
    """
    common_words = _load_common_words()
    if default not in common_words:
        return default
    hashes = tokens.norm_hashes[:_DETECTION_TOKEN_COUNT].tolist()
    counts = {language: len(words.intersection(hashes)) for language, words in common_words.items()}
    return max((default, *counts), key=counts.__getitem__)


@cache
def _load_common_words() -> dict[str, frozenset[int]]:
    groups = read_groups(RULES_DIRECTORY / "common_words.txt")
    return {
        group.name[0]: frozenset(tokenize(" ".join(group.phrases)).norm_hashes.tolist()) for group in groups
    }


def load_rules[Rules](
    file_name: str,
    compile_rules: Callable[[list[list[RuleGroup]]], Rules],
    language: str,
    site_directory: Path | None,
) -> Callable[[str], Rules]:
    """Return a cached function from a language to its compiled rules.

    Args:
        file_name: One of the rule files, such as `cues.txt`.
        compile_rules: Takes the groups of each file that exists: the shipped one, then the site's.
        language: The bundle's language, whose rules are compiled eagerly.
        site_directory: The site's rule files, optionally in a subdirectory per language.

    Raises:
        ChartstreamError: If `site_directory` has no rule file or an invalid one, or `language` has none.
    """
    shipped = _load_common_words()
    if site_directory and not any(
        path
        for name in _RULE_FILES
        for path in (*site_directory.glob(name), *site_directory.glob(f"*/{name}"))
    ):
        raise ChartstreamError(f"{site_directory}: expected a directory with {' or '.join(_RULE_FILES)}")
    if language not in shipped and not site_directory:
        raise ChartstreamError(f"no rules are shipped for language {language!r}: pass --rules DIR")

    @cache
    def get_rules(name: str) -> Rules:
        directories = [
            RULES_DIRECTORY / name,
            *((site_directory, site_directory / name) if site_directory else ()),
        ]
        paths = (directory / file_name for directory in directories)
        return compile_rules([read_groups(path) for path in paths if path.exists()])

    # An error in a site's file must fail at start-up, not at the first note in that language.
    for name in (language, *(shipped if site_directory and language in shipped else ())):
        get_rules(name)
    return get_rules
