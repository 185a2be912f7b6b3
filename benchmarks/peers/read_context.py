"""Runs medspaCy's default sentence splitter, ConText and sectionizer on texts with given spans."""

import json
import sys
import time

import medspacy
from loguru import logger
from spacy.util import filter_spans

logger.remove()  # PyRuSH logs every token by default, which would inflate the measured time.
nlp = medspacy.load(medspacy_enable=["medspacy_pyrush", "medspacy_context", "medspacy_sectionizer"])


def get_negation(span):
    if span is None:
        return "found"
    flags = {
        "negated": span._.is_negated,
        "hypothetical": span._.is_hypothetical,
        "possible": span._.is_uncertain,
    }
    return next((value for value, is_set in flags.items() if is_set), "found")


def process_text(text, offsets):
    doc = nlp.make_doc(text)
    spans = [doc.char_span(start, end, "ENTITY", alignment_mode="expand") for start, end in offsets]
    doc.ents = filter_spans([span for span in spans if span])
    started = time.process_time()
    for _, component in nlp.pipeline:
        doc = component(doc)
    seconds = time.process_time() - started
    titles = [doc[section.title_start : section.title_end] for section in doc._.sections]
    return {
        "seconds": seconds,
        "negation": [get_negation(span) for span in spans],
        "historic": [bool(span and span._.is_historical) for span in spans],
        "headings": [[title.start_char, title.end_char] for title in titles if len(title)],
    }


process_text("No fever.", [(3, 8)])
print(json.dumps([process_text(text, offsets) for text, offsets in json.load(sys.stdin)]))
