"""Print the CPU seconds that the Chartstream on PYTHONPATH takes for a file of notes, once loaded."""

import gc
import json
import sys
import time
from pathlib import Path

import chartstream

texts = [json.loads(line)["text"] for line in Path(sys.argv[1]).read_bytes().splitlines()]
pipeline = chartstream.load()
gc.freeze()
started = time.process_time()
pipeline(texts)
print(time.process_time() - started)
