"""The services against a broker that requires TLS and SCRAM or OAuth, with Kafka's default size limit."""

import asyncio
import base64
import json
import subprocess
import time
from copy import replace

import pytest
from aiohttp import web

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.oauth import TokenProvider
from chartstream.kafka.provisioning import ensure_topics
from chartstream.runtime.settings import Settings, get_variable_name
from chartstream_cli.local.kafka import KafkaNode, find_free_port
from tests.dashboard.factories import serve_in_thread
from tests.stack import Stack, wait_until
from tests.support import CHARTSTREAM, require_executable, run_chartstream

pytestmark = pytest.mark.kafka

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def secure_stack(tmp_path_factory):
    require_executable("java")
    directory = tmp_path_factory.mktemp("secured")
    key, certificate, password = directory / "key.pem", directory / "certificate.pem", directory / "password"
    openssl_arguments = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=broker",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(
        [require_executable("openssl"), *openssl_arguments, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    (directory / "keystore.pem").write_text(key.read_text() + certificate.read_text())
    password.write_text(PASSWORD + "\n")
    port, controller, internal = find_free_port(), find_free_port(), find_free_port()
    advertised = f"CLIENT://127.0.0.1:{port},INTERNAL://127.0.0.1:{internal}"
    properties = {
        "listeners": f"{advertised},CONTROLLER://127.0.0.1:{controller}",
        "advertised.listeners": advertised,
        "listener.security.protocol.map": "CLIENT:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
        # Kafka's built-in validator, which checks the claims of unsigned tokens.
        "listener.name.client.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.client.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": directory / "keystore.pem",
    }
    node = KafkaNode(directory / "kafka", port, controller, properties)
    broker = node.prepare_process(
        ["--add-scram", f"SCRAM-SHA-512=[name=chartstream,password={PASSWORD}]"]
    ).start()
    stack = Stack(
        directory,
        broker=node.address,
        kafka_ca_file=certificate,
        kafka_username="chartstream",
        kafka_password_file=password,
        log_level="debug",
        max_record_bytes=1024 * 1024,
    )
    try:
        with stack.run_services():
            yield stack
    finally:
        broker.kill()
        broker.wait()


def test_services_run_without_logging_password(secure_stack):
    secure_stack.send_notes([{"id": "1", "source": "secured", "text": "Takes aspirin."}])

    assert secure_stack.read_results("secured", 1)[0]["entities"][0]["text"] == "aspirin"
    assert PASSWORD not in secure_stack.log


@pytest.mark.parametrize(
    "command", [["tail", "--idle", "0"], ["serve", "tagger"]], ids=["command", "service"]
)
def test_wrong_password_is_reported(secure_stack, command):
    overrides = {
        get_variable_name("kafka_password_file"): "",
        get_variable_name("kafka_password"): "battery-staple",
    }

    process = run_chartstream(*command, env=secure_stack.environment | overrides, timeout=120)

    assert process.returncode != 0
    assert "rejected the username or password" in process.stderr
    assert "Traceback" not in process.stderr
    assert "battery-staple" not in process.stderr


def create_token(lifetime_seconds):
    claims = {"sub": "chartstream", "exp": time.time() + lifetime_seconds}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return "".join(base64.urlsafe_b64encode(part).rstrip(b"=").decode() + "." for part in parts)


@pytest.fixture(scope="module")
def token_url():
    """A token endpoint for the client credentials grant."""

    async def issue_token(request):
        credentials = base64.b64encode(f"chartstream:{PASSWORD}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {credentials}":
            raise web.HTTPUnauthorized
        assert (await request.post())["grant_type"] == "client_credentials"
        return web.json_response({"access_token": create_token(3600), "expires_in": "3600"})

    application = web.Application()
    application.router.add_post("/token", issue_token)
    with serve_in_thread(application) as url:
        yield f"{url}/token"


def test_faust_joins_its_group_with_oauth(secure_stack, token_url):
    overrides = {"kafka_oauth_url": token_url, "port": ""}
    environment = secure_stack.environment | {
        get_variable_name(key): value for key, value in overrides.items()
    }

    def has_joined():
        assert process.poll() is None
        return secure_stack.get_metric('chartstream_service_workers{service="featurizer"}') == 2

    with subprocess.Popen([*CHARTSTREAM, "serve", "featurizer"], env=environment) as process:
        try:
            wait_until(has_joined, "the second worker")
        finally:
            process.kill()


def test_token_file_is_reread_and_rejection_is_reported(secure_stack, tmp_path):
    settings = replace(secure_stack.settings, kafka_oauth_token_file=tmp_path / "token")
    settings.kafka_oauth_token_file.write_text(create_token(-3600))
    with pytest.raises(ChartstreamError, match="rejected the OAuth token"):
        asyncio.run(ensure_topics(settings))

    settings.kafka_oauth_token_file.write_text(create_token(3600) + "\n")
    asyncio.run(ensure_topics(settings))


def test_wrong_client_secret_is_reported(secure_stack, token_url):
    settings = replace(secure_stack.settings, kafka_oauth_url=token_url, kafka_password="battery-staple")
    with pytest.raises(ChartstreamError, match="OAUTH_URL responded 401"):
        asyncio.run(ensure_topics(settings))


def test_token_is_cached_for_half_its_lifetime(token_url, monkeypatch):
    settings = Settings(kafka_oauth_url=token_url, kafka_username="chartstream", kafka_password=PASSWORD)
    provider = TokenProvider(settings)
    token, now = provider.fetch_token(), time.time()
    assert provider.fetch_token() == token
    monkeypatch.setattr(time, "time", lambda: now + 1801)
    assert provider.fetch_token() != token
