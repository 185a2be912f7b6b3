"""Times spaCy's `ner` from text to spans, alone or with medspaCy's sentences, context and sections."""

import json
import sys
import time

import spacy

request = json.load(sys.stdin)
nlp = spacy.load(request["model"])
if request["with_medspacy"]:
    import medspacy  # noqa: F401  Importing it registers the components.
    from loguru import logger

    logger.remove()  # Its sentence splitter logs every token by default, which is not the cost we compare.
    nlp.add_pipe("medspacy_pyrush", first=True)
    nlp.add_pipe("medspacy_context")
    nlp.add_pipe("medspacy_sectionizer")

nlp("No fever. Takes aspirin.")
started = time.process_time()
documents = list(nlp.pipe(request["texts"], batch_size=16))
seconds = time.process_time() - started
entities = [[[each.start_char, each.end_char, each.label_] for each in doc.ents] for doc in documents]
print(json.dumps({"seconds": seconds, "entities": entities, "version": spacy.__version__}))
