"""Runs the cookbook's command and queries, and compares the results with its tables."""

import re
import shlex

import duckdb

from chartstream_cli.main import main
from tests.support import ROOT

PAGE = (ROOT / "docs" / "cookbook.md").read_text()
QUERY_AND_TABLE = re.compile(r"^```sql\n([^`]*)```\n\n((?:\|.*\n)*)", re.MULTILINE)


def parse_table(table):
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    return [header, *rows]


def test_cookbook_queries_return_the_documented_results(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(re.search(r"^chartstream (.*)", PAGE, re.MULTILINE)[1])) == 0

    actual, expected = [], []
    with duckdb.connect() as connection:
        for query, table in QUERY_AND_TABLE.findall(PAGE):
            cursor = connection.execute(query)
            if table:
                header = [column[0] for column in cursor.description]
                actual.append([header, *(list(map(str, row)) for row in cursor.fetchall())])
                expected.append(parse_table(table))

    assert len(expected) == 4
    assert actual == expected
