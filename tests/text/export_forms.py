"""Rewrites a clean note in each form that EHR exports give to plain text."""

import html
import re

LIGATURES = {"ffi": "ﬃ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}


def replace_line_breaks(replacement):
    return lambda text, _: text.replace("\n", replacement)


def write_html_breaks(text, _):
    return html.escape(text).replace("\n", "<br>")


def write_html_paragraphs(text, _):
    paragraphs = (html.escape(each).replace("\n", "<br />\n") for each in text.split("\n\n"))
    body = "\n".join(f'<p class="note">{each}</p>' for each in paragraphs)
    return "<html><body>{}</body></html>".format(re.sub(r"\b(\w+:) ", r"<b>\1</b>&nbsp;", body))


def write_html_divs(text, _):
    return "".join(f"<div>{html.escape(line) or '<br>'}</div>" for line in text.split("\n"))


def insert_page_footers(text, random):
    """Break the page at a space in every 600 characters."""
    spaces = [match.start() for match in re.finditer(r"(?<=[a-z,]) (?=[a-z])", text)]
    breaks = sorted(random.sample(spaces, min(len(spaces), len(text) // 600)))
    pages = [text[start + 1 : end] for start, end in zip([-1, *breaks], [*breaks, len(text)], strict=True)]
    footer = "\n\nElmvale Hospital    Page {} of {}\n\fQuill, Ada    MRN 7001\n\n"
    return pages[0] + "".join(footer.format(n, len(pages)) + page for n, page in enumerate(pages[1:], 1))


def hyphenate_words(text, random):
    def split_word(word):
        index = random.randrange(3, len(word[0]) - 2)
        return f"{word[0][:index]}-\n{word[0][index:]}" if random.random() < 0.1 else word[0]

    return re.sub(r"\b[a-z]{8,}\b", split_word, text)


def write_ligatures(text, _):
    return re.sub("|".join(LIGATURES), lambda letters: LIGATURES[letters[0]], text)


def mangle_apostrophes(text, random):
    return re.sub(r"(?<=[a-z])'(?=[st]\b)", random.choice(["¿", "?", "â€™", "\ufffd"]), text)


def insert_placeholders(text, random):
    placeholder = random.choice(["___", "[**Last Name (un) 123**]"])
    return re.sub(r"(?<=\b(?:Dr|Mr|Ms)\. )[A-Z]\w*", placeholder, text)


EXPORT_FORMS = {
    "crlf": replace_line_breaks("\r\n"),
    "spaces": replace_line_breaks("  "),
    "backslash_n": replace_line_breaks("\\n"),
    "backslash_r_n": replace_line_breaks("\\r\\n"),
    "hl7_break": replace_line_breaks("\\.br\\"),
    "excel": replace_line_breaks("_x000D_\n"),
    "double_spacing": replace_line_breaks("\n\n"),
    "html_breaks": write_html_breaks,
    "html_paragraphs": write_html_paragraphs,
    "html_divs": write_html_divs,
    "page_footers": insert_page_footers,
    "hyphenation": hyphenate_words,
    "ligatures": write_ligatures,
    "apostrophes": mangle_apostrophes,
    "placeholders": insert_placeholders,
}
