import pickle
import shutil
from itertools import count, islice
from math import nan

import pandas
import polars
import pyarrow
import pytest

import chartstream
from chartstream import ChartstreamError, ChartstreamWarning
from chartstream.pipeline import factory
from chartstream.writers.arrow import ENTITY_SCHEMA
from tests.support import ROOT

COLUMNS = {"NOTE_ID": [7, 8, 9, 10], "Note Text": ["Has asthma.", None, " ", "Denies fever. Takes aspirin."]}
TABLE_TYPES = {
    "pandas": pandas.DataFrame,
    "pandas objects": lambda columns: pandas.DataFrame(columns, dtype=object, index=[3, 3, 1, 0]),
    "polars": polars.DataFrame,
    "arrow": pyarrow.table,
    "arrow batch": pyarrow.record_batch,
}
each_table_type = pytest.mark.parametrize("build_table", TABLE_TYPES.values(), ids=TABLE_TYPES)


def test_pipe_is_lazy_and_ordered(pipeline):
    notes = ({"id": index, "text": "Fever."} for index in count())
    assert [result.id for result in islice(pipeline.pipe(notes), 100)] == list(map(str, range(100)))


@pytest.mark.parametrize("invalid", ["", None, nan, 3, {"id": "a"}], ids=repr)
def test_pipe_skips_only_the_invalid_note(pipeline, invalid):
    with pytest.warns(ChartstreamWarning, match="index 1"):
        results = list(pipeline.pipe(["Fever.", invalid, "Cough."]))
    assert [(each.status, len(each.entities)) for each in results] == [
        ("active", 1),
        ("skipped", 0),
        ("active", 1),
    ]


@each_table_type
def test_process_frame_returns_the_same_type_with_a_row_per_entity(pipeline, build_table):
    frame = build_table(COLUMNS)
    with pytest.warns(ChartstreamWarning, match="index [12]"):
        entities = pipeline.process_frame(frame)
    assert type(entities) is type(frame)
    assert pyarrow.table(entities).column_names == ENTITY_SCHEMA.names
    assert pyarrow.table(entities).select(["id", "text", "affirmed"]).to_pydict() == {
        "id": ["7", "10", "10"],
        "text": ["asthma", "fever", "aspirin"],
        "affirmed": [True, False, True],
    }


@each_table_type
def test_process_frame_gives_a_row_per_note(pipeline, build_table):
    with pytest.warns(ChartstreamWarning):
        notes = pyarrow.table(pipeline.process_frame(build_table(COLUMNS), rows="notes")).to_pylist()
    assert [(note["id"], note["status"], len(note["entities"])) for note in notes] == [
        ("7", "active", 1),
        ("8", "skipped", 0),
        ("9", "skipped", 0),
        ("10", "active", 2),
    ]


@each_table_type
def test_empty_table_gives_an_empty_table(pipeline, build_table):
    assert len(pipeline.process_frame(build_table(COLUMNS)[:0])) == 0


def test_row_index_is_the_default_id_and_text_column_can_be_named(pipeline):
    frame = pandas.DataFrame(
        {"summary": ["Well.", "Gout."], "note_date": pandas.to_datetime([None, "2024-03-05"])}
    )
    with pytest.raises(ChartstreamError, match="text_column"):
        pipeline.process_frame(frame)
    [row] = pipeline.process_frame(frame, text_column="summary").to_dict("records")
    assert (row["id"], row["text"], row["time"].isoformat()) == ("1", "Gout", "2024-03-05T00:00:00+00:00")


@each_table_type
def test_plain_call_refuses_a_table(pipeline, build_table):
    with pytest.raises(ChartstreamError, match="process_frame"):
        pipeline(build_table(COLUMNS))


def test_pipeline_pickles_as_its_configuration_and_loads_once(pipeline):
    pickled = pickle.dumps(pipeline)
    assert len(pickled) < 1000
    assert pickle.loads(pickled) is pickle.loads(pickled)
    assert pickle.loads(pickled)(["Has gout."])[0].entities == pipeline(["Has gout."])[0].entities


def test_unpickling_refuses_a_replaced_bundle(pipeline, tmp_path):
    pickled = pickle.dumps(
        chartstream.load(shutil.copytree(ROOT / "tests/golden/v1/bundle", tmp_path / "site"))
    )
    shutil.copytree(pipeline.bundle.directory, tmp_path / "site", dirs_exist_ok=True)
    with pytest.raises(ChartstreamError, match="pickled with"):
        pickle.loads(pickled)


def test_disable_skips_a_component_and_its_dependents():
    [result] = chartstream.load(disable=["features", "assertion"])(["Denies fever."])
    assert (result.cluster, result.coverage) == (None, None)
    assert [(entity.text, entity.affirmed) for entity in result.entities] == [("fever", None)]
    with pytest.raises(ChartstreamError, match="the components are"):
        chartstream.load(disable=["parser"])


def test_a_new_component_is_one_factory_row(monkeypatch):
    class FirstEntityFilter:
        requires = assigns = frozenset({"entities"})

        def process_batch(self, documents):
            for document in documents:
                del document.entities[1:]

    row = factory.ComponentFactory("first", factory.Stage.TAGGER, lambda resources: FirstEntityFilter())
    monkeypatch.setattr(factory, "FACTORIES", (*factory.FACTORIES, row))
    assert [entity.text for entity in chartstream.load()(["Fever and cough."])[0].entities] == ["Fever"]


@pytest.mark.parametrize("with_text", [False, True])
def test_notebook_html_marks_entities_and_escapes_text(with_text):
    text = "<script>x</script> <b>gout"
    note = {"text": text, "entities": [{"start": 19, "end": len(text), "label": "<i>"}]}
    html = chartstream.load(with_text=with_text, given_entities=True)([note])[0]._repr_html_()
    assert "&lt;b&gt;gout" in html
    assert ("&lt;script&gt;" in html) is with_text
    assert not any(tag in html for tag in ("<script>", "<b>", "<i>"))


@pytest.mark.slow
def test_spacy_component_sets_entities():
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("chartstream")
    doc, empty = nlp.pipe(["Denies fever. Takes aspirin.", ""])
    assert [(span.text, span.label_, span._.chartstream.affirmed) for span in doc.ents] == [
        ("fever", "symptom", False),
        ("aspirin", "medication", True),
    ]
    assert not empty.ents
