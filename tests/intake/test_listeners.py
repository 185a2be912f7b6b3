"""HTTP and MLLP listeners with a fake broker. test_feeds_on_kafka.py uses a real one."""

import asyncio
import gzip
import json
import ssl
import subprocess

import aiohttp
import hl7
import pytest
from aiohttp import web

from chartstream.kafka.producer import RecordRejectedError
from chartstream.readers.base import ReadOptions
from chartstream.readers.dispatch import read_payload
from chartstream.records.notes import MAX_MESSAGE_BYTES
from chartstream.runtime.http import serve_http
from chartstream.runtime.settings import Settings
from chartstream_cli.local.kafka import find_free_port
from chartstream_intake import mllp
from chartstream_intake.http import add_notes_route
from chartstream_intake.mllp import END_BLOCK, START_BLOCK, serve_mllp
from tests.readers.binary_samples import build_docx, build_pdf, build_xlsx
from tests.readers.samples import build_attachment, build_document_reference, build_mdm, build_msh, build_obx
from tests.support import require_executable

NOTE = build_mdm("T02", build_obx("Cough."))


class FakeBroker:
    def __init__(self, available=True):
        self.available = available
        self.outcomes = []

    async def publish(self, payload, metadata):
        await asyncio.sleep(0.01)
        if not self.available:
            raise ConnectionError("SECRET")
        self.outcomes += read_payload(payload, metadata)


def build_frame(message):
    return START_BLOCK + message.encode() + END_BLOCK


def send_mllp(broker, sent, reply_count=1, settings=None, tls=None):
    async def run_exchange():
        async with serve_mllp(settings or Settings(), port := find_free_port(), broker.publish):
            reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
            writer.write(sent)
            try:
                return [
                    hl7.parse((await reader.readuntil(END_BLOCK))[1:-2].decode()) for _ in range(reply_count)
                ]
            finally:
                writer.close()

    return asyncio.run(run_exchange())


def post_http(broker, body, query="", headers=None, settings=None, tls=None):
    async def run_exchange():
        add_notes_route(application := web.Application(), broker.publish, ReadOptions())
        async with (
            serve_http(application, settings or Settings(), port := find_free_port()),
            aiohttp.ClientSession() as client,
        ):
            url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/notes{query}"
            async with client.post(url, data=body, headers=headers, ssl=tls or True) as response:
                return response.status, await response.text()

    return asyncio.run(run_exchange())


def test_ack_echoes_message_header():
    (reply,) = send_mllp(broker := FakeBroker(), build_frame(NOTE))
    assert [reply[f"MSH.F{field}"] for field in (3, 4, 5, 6, 9)] == [
        "CHARTSTREAM",
        "LAB",
        "EMR",
        "GENERAL",
        "ACK",
    ]
    assert (reply["MSA.F1"], reply["MSA.F2"], broker.outcomes[0].text) == ("AA", "C42", "Cough.")


@pytest.mark.parametrize(
    ("modes", "available", "code"),
    [
        ("|", False, "AR"),
        ("AL|NE", True, "CA"),
        ("AL|NE", False, "CE"),
        ("NE|AL", True, "AA"),
        ("ER|", False, "CE"),
    ],
)
def test_ack_code_reflects_publish_result(modes, available, code, caplog):
    (reply,) = send_mllp(
        FakeBroker(available), build_frame(build_mdm("T02", build_obx("x"), extra_fields=f"|||{modes}"))
    )
    assert reply["MSA.F1"] == code
    assert "SECRET" not in caplog.text + str(reply)


def test_connection_survives_invalid_frames_and_preserves_order():
    silent = build_mdm("T02", build_obx("Unanswered."), extra_fields="|||NE|NE")
    messages = [
        "not HL7",
        build_mdm("T02", build_obx("x" * (MAX_MESSAGE_BYTES + 500_000))),
        silent,
        build_msh("ADT^A01"),
        NOTE,
    ]
    replies = send_mllp(broker := FakeBroker(), b"\n".join(map(build_frame, messages)), reply_count=4)
    assert [reply["MSA.F1"] for reply in replies] == ["AR", "AR", "AA", "AA"]
    assert replies[1]["MSA.F2"] == "C42"
    assert [getattr(item, "text", None) for item in broker.outcomes] == ["Unanswered.", None, "Cough."]


def test_frame_interrupted_by_start_byte_is_discarded():
    interrupted = START_BLOCK + NOTE.replace("P7", "P1").replace("C42", "C41").encode()[:-12]
    complete = build_frame(build_mdm("T02", build_obx("Cough.\vRash.")))
    (reply,) = send_mllp(broker := FakeBroker(), interrupted + complete)
    assert (reply["MSA.F1"], reply["MSA.F2"]) == ("AA", "C42")
    assert [(note.patient_id, note.text) for note in broker.outcomes] == [("P7", "Cough.\vRash.")]


def test_idle_connection_is_closed(monkeypatch):
    monkeypatch.setattr(mllp, "IDLE_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(asyncio.IncompleteReadError):
        send_mllp(FakeBroker(), b"")


def test_idle_connections_do_not_block_senders():
    async def run_exchange():
        async with serve_mllp(Settings(), port := find_free_port(), FakeBroker().publish):

            async def send_note(reader, writer):
                writer.write(build_frame(NOTE))
                return await reader.readuntil(END_BLOCK)

            established = await asyncio.open_connection("127.0.0.1", port)
            acks = [await send_note(*established)]
            others = [
                await asyncio.open_connection("127.0.0.1", port) for _ in range(mllp.MAX_CONNECTIONS + 1)
            ]
            acks += [await send_note(*others[-1]), await send_note(*established)]
            for _, writer in (established, *others):
                writer.close()
            return acks

    assert [b"MSA|AA" in ack for ack in asyncio.run(run_exchange())] == [True] * 3


def test_record_rejected_by_kafka_gets_permanent_error():
    class RejectingBroker:
        async def publish(self, payload, metadata):
            raise RecordRejectedError("too large")

    replies = send_mllp(RejectingBroker(), build_frame(NOTE) * 2, reply_count=2)
    assert [reply["MSA.F1"] for reply in replies] == ["AE", "AE"]
    assert post_http(RejectingBroker(), NOTE)[0] == 413


def test_frame_inside_http_request_is_rejected():
    with pytest.raises((asyncio.IncompleteReadError, ConnectionError)):
        send_mllp(broker := FakeBroker(), b"POST / HTTP/1.1\r\n\r\n" + build_frame(NOTE))
    assert not broker.outcomes


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (json.dumps({"id": "D1", "text": "Café."}), {}),
        (
            build_mdm("T02", build_obx("Café.")).encode("latin-1"),
            {"Content-Type": "text/plain; charset=iso-8859-1"},
        ),
        (
            json.dumps(build_document_reference(build_attachment("Café."), id="D1")),
            {"Content-Type": "application/fhir+json"},
        ),
        ("Café.".encode("cp1252"), {"Content-Type": "text/plain; charset=windows-1252"}),
        ("<p>Caf&eacute;.</p>", {"Content-Type": "text/html"}),
        ("id;text\nD1;Café.\n", {"Content-Type": "text/csv"}),
        (gzip.compress('{"id": "D1", "text": "Café."}'.encode()), {"Content-Encoding": "gzip"}),
        (build_pdf("Café."), {"Content-Type": "application/pdf"}),
        (build_docx("Café."), {}),
        (build_xlsx([("id", "text"), ("D1", "Café.")]), {"Content-Type": "text/plain; charset=latin-1"}),
    ],
    ids=["JSON", "HL7", "FHIR", "text", "HTML", "CSV", "gzip", "PDF", "DOCX", "XLSX"],
)
def test_http_accepts_every_format(body, headers):
    status, reply = post_http(broker := FakeBroker(), body, "?id=D1&source=EMR@GENERAL", headers)
    assert (status, json.loads(reply)["notes"]) == (202, 1)
    assert [(note.source, note.id, note.text) for note in broker.outcomes] == [("EMR@GENERAL", "D1", "Café.")]


def test_http_response_reports_failures():
    status, reply = post_http(broker := FakeBroker(), b"%PDF-1.4")
    assert (status, json.loads(reply)["rejected"][0]["reason"]) == (422, broker.outcomes[0].reason)


def test_http_returns_503_when_publish_fails():
    assert post_http(FakeBroker(available=False), NOTE)[0] == 503


def test_http_limits_decompressed_body_size():
    body = gzip.compress(b" " * (MAX_MESSAGE_BYTES + 1))
    assert post_http(broker := FakeBroker(), body, headers={"Content-Encoding": "gzip"})[0] == 413
    assert not broker.outcomes


@pytest.mark.slow
def test_listeners_support_tls_and_http_requires_token(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [require_executable("openssl"), *request.split(), "-out", certificate, "-keyout", key], check=True
    )
    settings = Settings(tls_cert_file=certificate, tls_key_file=key, token="token")
    secure = {"settings": settings, "tls": ssl.create_default_context(cafile=certificate)}
    assert send_mllp(FakeBroker(), build_frame(NOTE), **secure)[0]["MSA.F1"] == "AA"
    assert post_http(FakeBroker(), NOTE, **secure)[0] == 401
    assert post_http(FakeBroker(), NOTE, headers={"Authorization": "Bearer token"}, **secure)[0] == 202
