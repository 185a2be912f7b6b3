"""Simulate an annotator who accepts every suggestion in an export."""

import json
from xml.etree import ElementTree


def review_brat(directory):
    for path in directory.glob("*.ann"):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(line for line in lines if b"\tUnreviewed " not in line))


def review_ehost(directory):
    for path in directory.glob("saved/*.xml"):
        tree = ElementTree.parse(path)
        mention = tree.find("classMention/mentionClass[@id='Unreviewed']/..")
        tree.getroot().remove(tree.find(f"annotation/mention[@id='{mention.get('id')}']/.."))
        tree.getroot().remove(mention)
        tree.write(path, encoding="UTF-8")


def review_label_studio(directory):
    tasks = json.loads((directory / "tasks.json").read_bytes())
    for task in tasks:
        task["annotations"] = [
            {"result": task["predictions"][0]["result"], "parent_prediction": 1, "lead_time": 9}
        ]
    (directory / "tasks.json").write_text(json.dumps(tasks))


REVIEWERS = {"brat": review_brat, "ehost": review_ehost, "label-studio": review_label_studio}
