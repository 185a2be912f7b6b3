"""Test the live dashboard in Chromium, against the monitor's server and the shipped bundle."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import chartstream
from chartstream.monitoring.overview import Traffic
from chartstream.records.topics import ServiceHealth
from chartstream_monitor.web import MAX_PASTED_CHARACTERS, create_monitor_app
from tests.dashboard import factories


@pytest.fixture(scope="module")
def pipeline():
    pipeline = chartstream.load()
    pipeline(["Warm up, because JIT compilation exceeds the page's request timeout: fever."])
    return pipeline


@pytest.fixture
def monitor(pipeline):
    """Serve the application. Tests may replace `overview` and `health` while it runs."""
    state = SimpleNamespace(overview=factories.make_overview(), health=factories.HEALTHY)
    application = create_monitor_app(lambda: state.overview, lambda: state.health, lambda: pipeline)
    with factories.serve_in_thread(application) as state.url:
        yield state


def advance_clock(page, until):
    """Advance the page's fake clock until `until` is visible."""
    for _ in range(200):
        if until.is_visible():
            return
        page.clock.run_for(1000)
    expect(until).to_be_visible()


def test_page_shows_loading_starting_empty_and_populated_states(page, monitor):
    pending_routes = []
    page.clock.install()
    page.route("**/api/overview", lambda route: pending_routes.append(route), times=1)
    monitor.overview = None
    with page.expect_request("**/api/overview"):
        page.goto(monitor.url)
    expect(page.get_by_text("Loading…")).to_be_visible()
    pending_routes[0].continue_()
    expect(page.get_by_text("The monitor is starting")).to_be_visible()

    no_traffic = Traffic(notes=0, coverage=None, covered_share=None)
    monitor.overview = replace(factories.make_overview(), total=no_traffic, today=no_traffic)
    advance_clock(page, until=page.get_by_text("No notes yet"))
    monitor.overview = factories.make_overview()
    advance_clock(page, until=page.get_by_text("66% of the last 24 hours"))
    expect(page.locator("#health tbody tr").first).to_have_text("intakeReady1000")


def test_page_keeps_data_and_shows_its_age_while_monitor_is_unreachable(page, monitor):
    page.clock.install()
    page.goto(monitor.url)
    expect(page.locator("#traffic")).to_be_visible()
    page.route("**/api/overview", lambda route: route.abort())
    advance_clock(page, until=page.get_by_text("The monitor does not answer. These figures are from"))
    expect(page.locator("#traffic")).to_be_visible()

    page.unroute("**/api/overview")
    monitor.health = [ServiceHealth("tagger", False, 0, 52)]
    advance_clock(page, until=page.get_by_role("alert").filter(has_text="Not ready: tagger."))


def test_outage_names_kafka_and_keeps_dead_letter_count(page, monitor):
    monitor.health = [ServiceHealth("intake", False, 0, None, dead_letters=7, expired_records=0)]
    page.goto(monitor.url)
    expect(page.get_by_role("alert")).to_contain_text("Kafka is unreachable.")
    expect(page.locator("#health tbody td")).to_have_text(["Unknown", "0", "–", "7", "0"])


def test_expired_records_are_shown(page, monitor):
    monitor.health = [ServiceHealth("tagger", True, 1, 0, dead_letters=1, expired_records=1200)]
    page.goto(monitor.url)
    expect(page.get_by_role("alert")).to_contain_text("1,200 records expired before the tagger read them.")
    expect(page.locator("#health tbody td").last).to_have_text("1,200")


@pytest.mark.parametrize(
    "template",
    [r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\b Plan:\b0\par %s}", "<html><body><p>%s</p></body></html>"],
    ids=["rtf", "html"],
)
def test_pasted_markup_is_highlighted_on_its_plain_text(page, monitor, template):
    page.goto(monitor.url)
    page.get_by_label("Try a note").fill(template % "The patient denies fever. She takes metformin.")
    page.get_by_role("button", name="Find entities").click()
    expect(page.locator("#highlighted-text mark")).to_have_text(["fever", "metformin"])


def test_pasted_note_shows_status_modifiers_and_codes(page, monitor, pipeline):
    text = "We stopped metformin 500 mg twice daily."
    ((entity,),) = (result.entities for result in pipeline([text]))
    page.goto(monitor.url)
    page.get_by_label("Try a note").fill(text)
    page.get_by_role("button", name="Find entities").click()
    for expected in ("stopped", "dose: 500 mg", entity.concepts[0].code):
        expect(page.locator("#entities tbody tr")).to_contain_text(expected)


def test_update_preserves_sort_order_and_focus(page, monitor):
    page.clock.install()
    page.goto(monitor.url)
    notes = page.locator("#clusters").get_by_role("button", name="Notes")
    notes.press("Enter")
    monitor.overview = factories.make_overview("renamed")
    advance_clock(page, until=page.locator("#sources").get_by_text("renamed"))
    expect(notes).to_be_focused()
    expect(page.locator("#clusters tbody th").first).to_have_text("#1 chest, artery")


def test_pasted_note_is_highlighted_by_code_point_and_escaped(page, monitor, pipeline):
    text = (
        "😀😀 <b id=injected>Seen</b> today.\nThe patient denies fever. 𝒜 She takes metformin for diabetes."
    )
    (result,) = pipeline([text])
    assert len(result.entities) >= 3
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(monitor.url)
    page.get_by_label("Try a note").fill(text)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#highlighted-text mark")).to_have_text([entity.text for entity in result.entities])
    assert page.locator("#highlighted-text").text_content() == text
    negations = [entity.negation or "–" for entity in result.entities]
    expect(page.locator("#entities tbody td:nth-child(4)")).to_have_text(negations)
    expect(page.locator("#injected")).to_have_count(0)
    assert all(url.startswith(f"{monitor.url}/") for url in requests)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(" \n", "The note has no text.", id="blank"),
        pytest.param("a" * (MAX_PASTED_CHARACTERS + 1), "up to 100,000 characters", id="too-long"),
        pytest.param("a" * (5 * MAX_PASTED_CHARACTERS), "up to 100,000 characters", id="far-too-long"),
    ],
)
def test_invalid_note_shows_error(page, monitor, text, message):
    page.goto(monitor.url)
    page.get_by_label("Try a note").evaluate("(box, text) => { box.value = text }", text)
    page.get_by_role("button", name="Find entities").click()
    expect(page.locator("#tag-status")).to_contain_text(message)


def test_token_is_required_and_accepted_as_password(browser, pipeline):
    application = create_monitor_app(factories.make_overview, lambda: factories.HEALTHY, lambda: pipeline)
    credentials = {"username": "anyone", "password": "sesame"}
    with factories.serve_in_thread(application, token="sesame") as url:
        with browser.new_context() as anonymous:
            for path in ("/", "/api/overview", "/metrics"):
                assert anonymous.request.get(url + path).status == 401
            assert anonymous.request.post(f"{url}/api/tag", data="fever").status == 401
        with browser.new_context(http_credentials=credentials) as user:
            page = user.new_page()
            page.goto(url)
            expect(page.locator("#traffic")).to_be_visible()


@pytest.mark.parametrize("header", ["Host", "Origin"])
def test_foreign_host_or_origin_is_rejected_on_loopback(page, monitor, header):
    headers = {header: "elsewhere.test" if header == "Host" else "http://elsewhere.test"}
    assert page.request.get(f"{monitor.url}/api/overview", headers=headers).status == 403
    assert page.request.post(f"{monitor.url}/api/tag", data="fever", headers=headers).status == 403


def test_readiness_probe_names_unready_services(page, monitor):
    assert page.request.get(f"{monitor.url}/readyz").status == 200
    monitor.health = [*factories.HEALTHY, ServiceHealth("clusterer", False, 0, 3)]
    response = page.request.get(f"{monitor.url}/readyz")
    assert (response.status, response.text()) == (503, "waiting for: clusterer\n")
    assert page.request.get(f"{monitor.url}/healthz").status == 200


def test_page_of_running_stack_shows_notes_without_text(page, stack):
    stack.send_notes(
        [{"id": "quokka-1", "source": "page-test", "text": "Mr Quokka has a fever and a dry cough."}]
    )
    page.goto(stack.url)
    expect(page.locator("#health tbody tr")).to_have_count(5)
    for _ in range(120):
        if "page-test" in stack.fetch_path("/api/overview"):
            break
        page.wait_for_timeout(500)
    expect(page.locator("#clusters tbody tr").first).to_be_visible()
    assert "page-test" in stack.fetch_path("/api/overview")
    assert "quokka" not in (stack.fetch_path("/api/overview") + page.content()).lower()
