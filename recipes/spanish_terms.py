"""Transliterate one-word English drug and disease names to Spanish, and print them as a lexicon.

Such names differ between the languages by regular rules, and no Spanish lexicon is redistributable.
"""

import argparse
import re
from pathlib import Path

from chartstream.training.tables import iter_plain_terms

RULES = {
    "ph": "f",
    "th": "t",
    "rh": "r",
    "ch(?=[aoulr])": "c",
    "ch": "qu",
    "y$": "ia",
    "y": "i",
    r"([cflmnpst])\1(?![ei])|([flmnpst])\2": r"\1\2",
    "^s(?=[cpt])": "es",
    "ine?$": "ina",
    "(?<=on|id|as|os|im)e$": "a",
    "(?<=at|en|an)e$": "o",
    "ium$": "io",
    "ole$": "ol",
    "ism$": "ismo",
    "tion$": "cion",
}


def convert_to_spanish(word):
    for english, spanish in RULES.items():
        word = re.sub(english, spanish, word)
    return word


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m recipes.spanish_terms", description=__doc__)
    parser.add_argument("data", type=Path, help="the public data directory")
    files = [
        *sorted(parser.parse_args().data.glob("lexicons/*.tsv.gz")),
        Path(__file__).with_name("note_terms.tsv"),
    ]
    print("term\tclass\tid")
    for word, category in sorted({(text.lower(), category) for text, category in iter_plain_terms(files)}):
        if re.fullmatch("[a-z]{5,}", word):
            for spelling in sorted({word, convert_to_spanish(word)}):
                print(f"{spelling}\t{category}\t")
