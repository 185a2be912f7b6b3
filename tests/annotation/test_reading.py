import gzip
import json

import pytest

from chartstream.annotation.reading import read_annotated
from chartstream.core.errors import ChartstreamError
from tests.annotation.notes import get_span_tuples
from tests.support import read_jsonl, require_public_data

FEVER = [("high fever", "symptom", {})]
RESULT = {
    "id": "n1",
    "revision": 1,
    "model": "en-0",
    "entities": [],
}


def read_content(tmp_path, content, name="notes", suffix=""):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_annotated([f"{tmp_path / name}{suffix}"])


def build_region(start, end, text):
    return {"id": "r", "value": {"start": start, "end": end, "text": text, "labels": ["symptom"]}}


def build_task_json(*annotations, text="A high fever"):
    return json.dumps([{"data": {"text": text}, "annotations": annotations}])


FILES = {
    "chartstream": '{"text": "A high fever", "entities": [{"start": 2, "end": 12, "label": "symptom"}]}\n',
    "pretty": '{\n"text": "A high fever",\n"entities": [\n{"start": 2, "end": 12, "label": "symptom"}]\n}\n',
    "doccano": '{"text": "A high fever", "label": [[2, 12, "symptom"]]}\n',
    "doccano-utf16": '{"text": "😀 high fever now", "label": [[3, 13, "symptom"]]}\n',
    "doccano-code-points": '{"text": "😀 high fever now", "label": [[2, 12, "symptom"]]}\n',
    "label-studio": build_task_json({"result": [build_region(2, 12, "high fever")]}),
    "label-studio-utf16": build_task_json(
        {"result": [build_region(5, 15, "high fever")]}, text="😀😀 high fever now"
    ),
    "bio": "A\tO\nhigh\tB-symptom\nfever\tI-symptom\n",
    "iob1": "-DOCSTART- -X- O\n\nA DT O\nhigh JJ I-symptom\nfever NN I-symptom\n\n# O\n",
    "bioes": "# sentence 1\n[ O\nhigh B-symptom\nfever E-symptom\n",
    "numbered": "# text = vitamin B\n1\tA\tO\n2\thigh fever\tS-symptom\n",
    "pubtator": "7|t|Title\n7|a|A high fever\n7\t8\t18\thigh fever\tsymptom\n7\tCID\tD1\tD2\n",
}
ENCODERS = {
    "plain": str.encode,
    "windows": lambda content: content.replace("\n", "\r\n").encode("utf-8-sig"),
    "padded": lambda content: f"\n{content}\n\n".encode(),
    "gzipped": lambda content: gzip.compress(content.encode()),
}


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("name", FILES)
def test_format_is_detected_from_content(tmp_path, name, encoder):
    assert list(map(get_span_tuples, read_content(tmp_path, ENCODERS[encoder](FILES[name])))) == [FEVER]


def test_blank_note_is_skipped(tmp_path):
    assert list(
        map(get_span_tuples, read_content(tmp_path, '{"text": " ", "entities": []}\n' + FILES["chartstream"]))
    ) == [FEVER]


def test_conll_span_boundaries_follow_tag_scheme(tmp_path):
    first, second = read_content(tmp_path, "a B-x\nb B-x\nc I-y\nd S-y\ne I-y\n\nf I-y\n")
    assert [text for text, _, _ in get_span_tuples(first) + get_span_tuples(second)] == list("abcdef")


@pytest.mark.parametrize("start", [2, 3], ids=["not counted", "counted"])
def test_byte_order_mark_is_stripped_from_brat_text(tmp_path, start):
    (tmp_path / "n.txt").write_text("A high fever", encoding="utf-8-sig")
    [note] = read_content(tmp_path, f"T1\tsymptom {start} {start + 10}\thigh fever\r\n", "n.ann")
    assert (note.text, get_span_tuples(note)) == ("A high fever", FEVER)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("n.ann", "T1\tsymptom 0 6\tMARKER\n", "n.ann:1: the span 0-6 does not match", id="brat"),
        pytest.param("n.ann", "\nT1\tsymptom zero\n", "n.ann:2: this line is not a brat", id="brat line"),
        pytest.param("lone.ann", "", "lone.ann: the text file .*lone.txt is missing", id="brat without text"),
        pytest.param(
            "t",
            build_task_json({"result": [build_region(0, 6, "MARKER")]}),
            "t:1, item 1: the span",
            id="label studio",
        ),
        pytest.param("p", "7|t|MARKER\n7\t0\t3\tKER\tx\n", "p:2: the span 0-3 does not match", id="pubtator"),
        pytest.param("c", "a O\nb O\nMARKER\n", "c:3: this line is not a word", id="conll"),
        pytest.param("d", '{"text": "MARKER", "label": [[0, 9, "x"]]}', "d:1: .* outside", id="doccano"),
        pytest.param(
            "j",
            '{"text": "MARKER", "entities": [{"start": 0, "end": 3, "label": "x", "text": "KER"}]}',
            "j:1: the span 0-3 does not match",
            id="chartstream",
        ),
        pytest.param("j", '{"text": "a", "entities": []}\n{"text": "MARKER', "j:2: ", id="truncated"),
        pytest.param("j", '{"text": "a", "entities": [], "annotation_format": 2}', "format 1", id="newer"),
        pytest.param("j", '{"text": "MARKER"}', "no note has been reviewed", id="plain note"),
        pytest.param("j", json.dumps(RESULT | {"text": "MARKER"}), "unreviewed model results", id="results"),
        pytest.param("j", '{"a":' * 100_000, "nested too deeply", id="deep"),
        pytest.param("x.knowtator.xml", "<annotations><MARKER>", "not well-formed", id="xml"),
        pytest.param("prose", "MARKER is well.", "no annotated notes in a supported format", id="prose"),
        pytest.param("j", "[]", "no annotated notes", id="empty export"),
        pytest.param(
            "latin", b'{"text": "MARKER \xe9"}', "latin: the file is not valid UTF-8", id="encoding"
        ),
    ],
)
def test_error_has_location_and_no_note_text(tmp_path, name, content, message):
    (tmp_path / "n.txt").write_text("Some MARKER")
    with pytest.raises(ChartstreamError, match=message) as raised:
        read_content(tmp_path, content, name)
    assert "KER" not in str(raised.value)


@pytest.mark.parametrize(
    "annotation",
    [{"was_cancelled": True}, {"parent_prediction": 4, "lead_time": None}],
    ids=["skipped", "copied in bulk from predictions"],
)
def test_unreviewed_label_studio_annotations_are_ignored(tmp_path, annotation):
    with pytest.raises(ChartstreamError, match="has been reviewed"):
        read_content(tmp_path, build_task_json({"result": [build_region(2, 12, "high fever")], **annotation}))


def test_conflicting_annotators_require_selection(tmp_path):
    one, other = (
        {"completed_by": 3, "result": [build_region(2, 12, "high fever")]},
        {"completed_by": {"id": 5}},
    )
    with pytest.raises(ChartstreamError, match="annotators 3 and 5 differ"):
        read_content(tmp_path, build_task_json(one, other))
    assert [
        get_span_tuples(*read_content(tmp_path, build_task_json(one, other), suffix=suffix))
        for suffix in ("#3", "#5")
    ] == [FEVER, []]
    assert (
        get_span_tuples(*read_content(tmp_path, build_task_json(one | {"ground_truth": True}, other)))
        == FEVER
    )


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("brat", ("merged", "Merge-org", {"Confidence": "High"})),
        ("brat/attributes.txt", ("Somebody", "Person", {"Individual": "true"})),
        ("doccano/relations.jsonl", ("Larry Page", "PERSON", {})),
        ("doccano/sequence_labeling.jsonl", ("German", "MISC", {})),
        ("ehost_crlf", ("Veteran states that he is nauseous, provider informed", "Symptom_Section", {})),
        ("ehost_slots/saved", ("Abdominal pain", "Purulent", {"status": "present"})),
        ("labelstudio/ner_task.json", ("February 22", "Date", {})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.public_data
def test_public_samples_are_read(sample, expected):
    assert expected in get_span_tuples(read_annotated([require_public_data(f"feeds/annotation/{sample}")])[0])


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("ehost_span_mismatch", r"doc1.txt.knowtator.xml:\d+: the span 182-183 is empty or lies outside"),
        ("labelstudio/two_annotators_no_text.json", "no note text"),
        ("labelstudio/choices_per_region_no_text.json", "no note text"),
    ],
    ids=["ehost", "two annotators", "choices"],
)
@pytest.mark.public_data
def test_invalid_public_samples_raise_specific_errors(sample, message):
    with pytest.raises(ChartstreamError, match=message):
        read_annotated([require_public_data(f"feeds/annotation/{sample}")])


@pytest.mark.parametrize(("native", "corpus"), [("brat", "maccrobat"), ("pubtator", "ncbi_disease")])
@pytest.mark.public_data
def test_native_files_equal_their_json_lines(native, corpus):
    lines = {
        line["id"]: line
        for path in require_public_data(f"data/ner/{corpus}").iterdir()
        for line in read_jsonl(path)
    }
    notes = read_annotated([require_public_data(f"data/native/{native}")])
    assert len(notes) >= 5
    for note in notes:
        line = lines[note.id]
        assert note.text == line["text"]
        assert sorted((text, label) for text, label, _ in get_span_tuples(note)) == sorted(
            (line["text"][each["start"] : each["end"]].strip(), each["label"]) for each in line["entities"]
        )
