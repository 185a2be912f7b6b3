"""Run the README's commands, and validate every page's commands and links."""

import re
import shlex
import subprocess
import sys
from string import Template

import pytest

from chartstream_cli.main import parse_arguments
from tests.support import ROOT, read_jsonl

README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "labels" / "README.md"]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def iter_commands(page):
    """Yield the arguments of each `chartstream` command in the page's shell blocks."""
    for block in extract_code_blocks(page, "sh"):
        block = Template(block).safe_substitute(
            dict(re.findall(r"^([A-Z]+)='?([^'\n]+)'?$", block, re.MULTILINE))
        )
        for line in re.findall(
            r"(?:^|[ /])chartstream ([^|>&#\n]*)", block.replace("\\\n", " "), re.MULTILINE
        ):
            if re.match(r"[a-z-]+\b", line) and "kubectl" not in block:
                yield shlex.split(line)


@pytest.mark.slow
def test_make_run_prints_entities_and_coverage_and_writes_report():
    assert "make run" in extract_code_blocks(README, "sh")[0]

    process = subprocess.run(["make", "run"], cwd=ROOT, capture_output=True, text=True, check=True)

    assert "negated]" in process.stdout
    assert "Estimated F1" in process.stdout
    assert (ROOT / "build" / "report.html").as_uri() in process.stderr


def test_readme_commands_tag_examples_embedded_and_on_kafka(stack):
    """`up` is skipped because the `stack` fixture already runs it."""
    ids = {note["id"] for note in read_jsonl(ROOT / "examples" / "notes.jsonl")}
    outputs = {}
    for command, *arguments in iter_commands(README):
        if command != "up":
            process = stack.run_command(command, *arguments, cwd=ROOT)
            assert process.returncode == 0, process.stderr
            outputs[command] = set(re.findall(r'"id":"([^"]+)"', process.stdout))

    assert outputs["run"] == ids
    assert outputs["tail"] >= ids
    assert outputs["sample"] < ids


@pytest.mark.parametrize("page", [README, ROOT / "docs" / "python-api.md"], ids=["README", "python-api"])
@pytest.mark.slow
def test_python_example_prints_documented_output(page):
    examples = re.findall(
        r"^```python\n((?:(?!```).)*)```\n\n```text\n(.*?)^```", page.read_text(), re.M | re.S
    )
    code, expected = map("".join, zip(*examples, strict=True))
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == expected


@parametrize_pages
def test_documented_commands_parse(page):
    for arguments in iter_commands(page):
        assert parse_arguments(arguments).run


@parametrize_pages
def test_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked_path = page.parent / target if target else page
        assert linked_path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
