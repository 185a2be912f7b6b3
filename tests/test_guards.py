"""Secure defaults of settings, HTTP listeners and logging."""

import asyncio
import subprocess
import sys

import aiohttp
import pytest
from aiohttp import web

from chartstream.core.errors import ChartstreamError
from chartstream.runtime.http import serve_http
from chartstream.runtime.settings import Settings
from chartstream_cli.local.kafka import find_free_port


def test_secret_is_read_from_file_and_omitted_from_repr(tmp_path):
    (tmp_path / "token").write_text("hunter2\n")
    settings = Settings.from_environment({"CHARTSTREAM_TOKEN_FILE": str(tmp_path / "token")})
    assert settings.token == "hunter2"
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"), [("PORT", "eighty"), ("PARTITIONS", "0"), ("TOPIC_PREFIX", "a b")]
)
def test_invalid_setting_error_names_variable(name, value):
    with pytest.raises(ChartstreamError, match=f"^CHARTSTREAM_{name}: "):
        Settings.from_environment({f"CHARTSTREAM_{name}": value})


def get_status(settings, path="/", **headers):
    async def handle_request(_):
        return web.Response()

    async def send_request():
        application, port = web.Application(), find_free_port()
        application.add_routes([web.get("/", handle_request), web.get("/healthz", handle_request)])
        async with (
            serve_http(application, settings, port),
            aiohttp.request("GET", f"http://127.0.0.1:{port}{path}", headers=headers) as response,
        ):
            return response.status

    return asyncio.run(send_request())


@pytest.mark.parametrize(
    ("token", "headers", "expected"),
    [
        pytest.param(None, {}, 200, id="loopback"),
        pytest.param(None, {"Host": "rebound.example"}, 403, id="another host"),
        pytest.param(None, {"Origin": "http://other.example"}, 403, id="another origin"),
        pytest.param("s3cret", {}, 401, id="no token"),
        pytest.param("s3cret", {"Authorization": "Bearer guess"}, 401, id="wrong token"),
        pytest.param("s3cret", {"Authorization": "Bearer s3cret"}, 200, id="bearer"),
        pytest.param("s3cret", {"Authorization": "Basic dTpzM2NyZXQ="}, 200, id="basic authentication"),
    ],
)
def test_http_guard_checks_host_origin_and_token(token, headers, expected):
    assert get_status(Settings(token=token), **headers) == expected


def test_health_probe_requires_no_token():
    assert get_status(Settings(token="s3cret"), "/healthz") == 200


def test_non_loopback_host_requires_token():
    with pytest.raises(ChartstreamError, match="CHARTSTREAM_TOKEN"):
        get_status(Settings(host="0.0.0.0"))


@pytest.mark.slow
def test_library_logs_and_tracebacks_omit_payload():
    script = """
import logging, sys
from chartstream.core.errors import redact_tracebacks
from chartstream.runtime.logging import start_logging
redact_tracebacks()
start_logging("tagger", "debug")
note, library = sys.argv[1], logging.getLogger("faust")
library.debug("got " + note)
library.error("cannot send %r", {"text": note})
try:
    int(note)
except ValueError as error:
    library.exception("crashed on %r: %r", note.encode(), error)
    raise KeyError(note) from error
"""
    stderr = subprocess.run([sys.executable, "-c", script, "PATIENT"], capture_output=True, text=True).stderr

    assert "crashed on 'bytes': 'ValueError'" in stderr
    assert "KeyError" in stderr
    assert "PATIENT" not in stderr
