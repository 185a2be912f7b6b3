"""Runs Presidio's analyzer with its defaults: every recognizer, and spaCy's en_core_web_lg."""

import json
import sys
import time
from importlib.metadata import version

from presidio_analyzer import AnalyzerEngine
from tldextract import tldextract

# The e-mail recognizer would otherwise download the public suffix list, instead of using its bundled copy.
tldextract.TLD_EXTRACTOR.suffix_list_urls = ()

request = json.load(sys.stdin)
sys.path.append(request["model_directory"])
analyzer = AnalyzerEngine()
analyzer.analyze("Seen by Dr. Smith on 3/14/2024.", "en")
started = time.process_time()
results = [analyzer.analyze(text, "en") for text in request["texts"]]
seconds = time.process_time() - started
spans = [[[each.start, each.end] for each in found] for found in results]
print(json.dumps({"seconds": seconds, "spans": spans, "version": version("presidio-analyzer")}))
