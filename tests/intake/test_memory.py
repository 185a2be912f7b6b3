"""Intake's peak memory under concurrent, large and highly compressed messages."""

import asyncio
import gzip
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from chartstream_cli.local.kafka import find_free_port
from chartstream_intake.mllp import END_BLOCK, START_BLOCK
from tests.readers.samples import build_attachment, build_document_reference, build_mdm, build_obx
from tests.support import ROOT

pytestmark = pytest.mark.slow

MAX_PEAK_MEGABYTES = 500
SIZE = 16_000_000


@pytest.fixture(scope="module")
def listeners():
    ports = find_free_port(), find_free_port()
    command = [sys.executable, "-m", "tests.intake.listener_process", *map(str, ports)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process.pid, *ports


def get_peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def build_bundle():
    attachment = build_attachment(gzip.compress(b"<html>" + b"<br>" * (SIZE // 4)), "text/html")
    entries = [{"resource": build_document_reference(attachment)}] * 70
    return json.dumps({"resourceType": "Bundle", "entry": entries}).encode()


# Name, to (body builder, Content-Type, concurrent requests, expected status).
LOADS = {
    "gzipped line breaks": (lambda: gzip.compress(b"<br>" * (SIZE // 4)), "text/html", 3, 422),
    "16 MB posts": (
        lambda: b'{"text": "Cough.", "image": "%s"}' % (b"x" * SIZE),
        "application/json",
        40,
        202,
    ),
    "gzipped attachments": (build_bundle, "application/fhir+json", 1, 422),
    "XML at the element limit": (
        lambda: gzip.compress(b"<ClinicalDocument>" + b"<a/>x" * 999_000 + b"</ClinicalDocument>"),
        "application/xml",
        2,
        422,
    ),
    "JSON values": (
        lambda: gzip.compress(b'{"a": [' + b"{}," * (SIZE // 3) + b"0]}"),
        "application/json",
        2,
        422,
    ),
}


@pytest.mark.parametrize("name", LOADS)
def test_http_load_stays_within_memory_limit(name, listeners):
    pid, port, _ = listeners
    build_body, content_type, request_count, status = LOADS[name]
    body = build_body()

    async def post_all():
        async with aiohttp.ClientSession(
            f"http://127.0.0.1:{port}", headers={"Content-Type": content_type}
        ) as client:
            requests = (client.post("/notes", data=io.BytesIO(body)) for _ in range(request_count))
            return [response.status for response in await asyncio.gather(*requests)]

    assert asyncio.run(post_all()) == [status] * request_count
    assert get_peak_megabytes(pid) < MAX_PEAK_MEGABYTES


def test_mllp_load_stays_within_memory_limit(listeners):
    pid, _, port = listeners
    frame = memoryview(
        START_BLOCK + build_mdm("T02", build_obx("Cough."), "ZZZ|" + "x" * SIZE).encode() + END_BLOCK
    )

    async def send_frame():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(frame)
        ack = await reader.readuntil(END_BLOCK)
        writer.close()
        return ack

    async def send_all():
        return await asyncio.gather(*(send_frame() for _ in range(12)))

    assert all(b"MSA|AA" in ack for ack in asyncio.run(send_all()))
    assert get_peak_megabytes(pid) < MAX_PEAK_MEGABYTES
