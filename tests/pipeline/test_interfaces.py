"""`run`, a pandas frame and Spark give the same entities. tests/kafka compares `run` with the stream."""

import os
import re
import sys

import pandas
import pytest

from chartstream_cli.main import main
from tests.support import ROOT, read_jsonl

EXAMPLES = ROOT / "examples" / "notes.jsonl"
COMPARED_COLUMNS = ["id", "start", "end", "label", "affirmed", "status", "concepts", "dose"]


def normalize_frame(frame):
    return frame[COMPARED_COLUMNS].astype(object).fillna("").sort_values(["id", "start"]).values.tolist()


@pytest.fixture
def expected(tmp_path):
    assert main(["run", str(EXAMPLES), "--out", str(tmp_path / "entities.parquet")]) == 0
    rows = normalize_frame(pandas.read_parquet(tmp_path / "entities.parquet"))
    assert len(rows) > 300
    return rows


def test_pandas_matches_run(pipeline, expected):
    assert normalize_frame(pipeline.process_frame(pandas.DataFrame(read_jsonl(EXAMPLES)))) == expected


@pytest.mark.spark
def test_documented_spark_job_matches_run(expected, monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.setitem(os.environ, "PYSPARK_PYTHON", sys.executable)
    monkeypatch.setitem(os.environ, "SPARK_LOCAL_IP", "127.0.0.1")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python-api.md").read_text(), re.M | re.S)
    [job] = [block for block in blocks if "mapInArrow" in block]
    with SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate() as spark:
        namespace = {"notes": spark.read.json(str(EXAMPLES)).repartition(2)}
        exec(job, namespace)
        assert normalize_frame(namespace["entities"].toPandas()) == expected
