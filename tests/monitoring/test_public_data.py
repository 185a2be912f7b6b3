import random

import pytest

from chartstream import load
from chartstream.monitoring.monitor import Monitor
from chartstream.records.notes import Note
from chartstream.workers import tag_batches
from tests.support import read_jsonl, require_public_data


@pytest.mark.public_data
@pytest.mark.slow
def test_spanish_notes_in_english_stream_raise_event_naming_source():
    rng = random.Random(0)
    english = rng.sample(read_jsonl(require_public_data("data/notes/mtsamples.jsonl.gz")), 700)
    spanish = read_jsonl(require_public_data("data/ner/spaccc/dev.jsonl.gz"))
    notes = [Note(id=record["id"], text=record["text"][:1500], source="epic") for record in english]
    notes[400::5] = [
        Note(id=record["id"], text=record["text"][:1500], source="madrid") for record in spanish[:60]
    ]
    pipeline = load()
    monitor = Monitor(pipeline.bundle)

    (batch,) = tag_batches(pipeline, [notes], workers=1, observe=True)
    events = monitor.observe(batch.observations)

    assert min(event.note for event in events) > 400
    assert ("coverage_fall", "madrid") in {(event.kind, event.sources[0]) for event in events}
    overview = monitor.overview()
    assert sum(cluster.notes for cluster in overview.clusters) == len(notes)
    assert [source.covered_share for source in overview.sources if source.name == "madrid"] == [0]
