"""Test the static report of `run --report` in Chromium."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from chartstream.coverage.calibration import DEFAULT_CALIBRATION, Interval, Measurement
from chartstream.dashboard import render_report
from chartstream.monitoring.overview import Traffic
from tests.dashboard import factories
from tests.support import ROOT, read_jsonl, run_chartstream


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(overview):
        file = tmp_path / "report.html"
        file.write_text(render_report(overview), encoding="utf-8")
        page.goto(file.as_uri())

    return open_report


def locate_first_column(page, table):
    return page.locator(f"#{table} tbody th .name")


def test_summary_cards_are_in_initial_viewport(page, open_report):
    open_report(factories.make_overview())
    for card, expected_text in {
        "covered": "0.83 precision 0.85, recall 0.81Covered: 66% of notes",
        "gaps": "#2 cataract, lensF1 0.55 · 30% of traffic",
        "changes": "Coverage of eye-clinic fell from 0.90 to 0.10.",
        "queue": "eye-clinic · Operative note1 note",
    }.items():
        expect(page.locator(f"#summary-{card}")).to_contain_text(expected_text)
        expect(page.locator(f"#summary-{card}")).to_be_in_viewport(ratio=1)


def test_charts_plot_overview_with_one_shape_per_band(page, open_report):
    open_report(factories.make_overview())
    line = page.evaluate("Chart.getChart('timeline').data.datasets[0].data.map(({x, y}) => [x, y])")
    assert line == [[0, pytest.approx(0.95)], [70, pytest.approx(0.55)], [100, pytest.approx(0.55)]]
    shapes = page.evaluate(
        "Chart.getChart('map').getDatasetMeta(0).data.map(({options: o}) => [o.pointStyle, o.radius])"
    )
    assert [shape for shape, _radius in shapes] == ["triangle", "circle"]
    triangle_area, circle_area = 1.3 * shapes[0][1] ** 2, 3.14 * shapes[1][1] ** 2
    assert triangle_area / circle_area == pytest.approx(30 / 70, rel=0.02)


def test_tables_show_overview_values(page, open_report):
    open_report(factories.make_overview())
    for table, cells in {
        "clusters": ["0.55", "0.57", "0.53", "10%", "30%", "30", "4"],
        "sources": ["0.95", "0.97", "0.93", "90%", "70", "", "70"],
        "types": ["0.95", "0.97", "0.93", "90%", "70", "36"],
        "yields": ["70", "1,400", "20.0"],
    }.items():
        expect(page.locator(f"#{table} tbody tr").first.locator("td")).to_have_text(cells)
    expect(page.locator("#queue")).to_contain_text("Nothing like it has been annotated.")
    page.get_by_role("combobox").select_option("section")
    expect(page.locator("#yields tbody th")).to_have_text(["assessment"])


def test_table_sorts_and_expands_by_keyboard(page, open_report):
    clusters = tuple(factories.make_cluster(number, "fever", number + 1, 0.9) for number in range(12))
    open_report(replace(factories.make_overview(), clusters=clusters))
    traffic = page.locator("#clusters").get_by_role("button", name="Traffic")
    for _ in range(20):
        page.keyboard.press("Tab")
        if traffic.evaluate("button => button === document.activeElement"):
            break
    for first in ("#11 fever", "#0 fever"):
        page.keyboard.press("Enter")
        expect(locate_first_column(page, "clusters").first).to_have_text(first)
    expect(locate_first_column(page, "clusters")).to_have_count(10)
    page.get_by_role("button", name="Show all 12").press("Enter")
    expect(locate_first_column(page, "clusters")).to_have_count(12)


@pytest.mark.parametrize(
    "source",
    [
        "</script><b id=injected>x</b>",
        "<!--<script>",
        "<img id=injected src=x>",
        "$script ${style}",
        "__proto__",
    ],
    ids=["end-of-script", "comment", "element", "template", "object-key"],
)
def test_markup_in_source_name_is_escaped(page, open_report, source):
    open_report(factories.make_overview(source))
    for panel in ("summary-changes", "events", "queue", "sources"):
        expect(page.locator(f"#{panel}")).to_contain_text(source)
    expect(page.locator("#injected")).to_have_count(0)


def test_report_makes_no_requests_and_hides_live_controls(page, open_report):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_report(factories.make_overview())
    expect(page.locator("#traffic")).to_be_visible()
    assert requests == [page.url]
    expect(page.get_by_label("Try a note")).to_be_hidden()


def test_narrow_viewport_has_no_horizontal_overflow(page, open_report):
    page.set_viewport_size({"width": 320, "height": 640})
    open_report(factories.make_overview("unbroken" * 10))
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_every_column_is_reachable_on_a_phone(page, open_report):
    open_report(factories.make_overview())
    desktop_headings = page.locator("thead th:visible").all_text_contents()
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.locator("#clusters").get_by_text("Scroll sideways")).to_be_visible()
    assert page.locator("thead th:visible").all_text_contents() == desktop_headings
    row = page.locator("#clusters tbody tr").first
    row.locator("td").last.scroll_into_view_if_needed()
    expect(row.locator("td").last).to_be_in_viewport(ratio=0.9)
    expect(row.locator("th")).to_be_in_viewport(ratio=0.9)


def test_page_states_whether_estimate_was_calibrated_at_site(page, open_report):
    open_report(factories.make_overview())
    expect(page.locator("#calibration")).to_contain_text(re.compile("^Not calibrated at this site.*0.75"))
    interval = Interval(0.7, 0.66, 0.74)
    measurement = Measurement(30, 900, interval, interval, interval, estimate_margin=0.04)
    calibration = replace(DEFAULT_CALIBRATION, origin="site", measurement=measurement)
    open_report(replace(factories.make_overview(), calibration=calibration))
    expect(page.locator("#calibration")).to_contain_text(re.compile("^Calibrated at this.*30 notes.*0.04"))


def test_fraction_below_one_is_not_rounded_to_100_percent(page, open_report):
    traffic = Traffic(notes=1000, coverage=0.9, covered_share=0.999)
    open_report(replace(factories.make_overview(), total=traffic, today=traffic))
    expect(page.locator("#summary-covered")).to_contain_text(re.compile(">99%.*999 of 1,000 notes"))


def test_unscored_clusters_are_not_reported_as_covered(page, open_report):
    unscored = (factories.make_cluster(0, "fever", 100, None),)
    open_report(
        replace(factories.make_overview(), clusters=unscored, timeline=(), events=(), queue=(), yields=())
    )
    expect(page.locator("#summary-gaps")).to_contain_text("This model has scored no note yet.")
    expect(page.locator("#clusters").get_by_title("Not scored")).to_be_visible()


@pytest.mark.slow
def test_run_report_contains_no_note_text_or_id(page, tmp_path):
    notes, file = read_jsonl(ROOT / "examples/notes.jsonl"), tmp_path / "report.html"
    assert run_chartstream("run", ROOT / "examples/notes.jsonl", "--report", file).returncode == 0
    page.goto(file.as_uri())
    expect(page.locator("#summary-covered")).to_contain_text(f"of {len(notes)} notes")
    expect(page.locator("#sources")).to_contain_text(notes[0]["source"])
    report = file.read_text(encoding="utf-8")
    lines = (line.strip() for note in notes for line in note["text"].splitlines())
    sensitive_values = [note["id"] for note in notes] + [line[:40] for line in lines if len(line) > 40]
    assert [value for value in sensitive_values if value in report] == []


def test_empty_report_shows_notice(page, open_report):
    open_report(replace(factories.make_overview(), total=Traffic(notes=0, coverage=None, covered_share=None)))
    expect(page.get_by_role("heading", name="No notes")).to_be_visible()
    expect(page.locator("#traffic")).to_be_hidden()
