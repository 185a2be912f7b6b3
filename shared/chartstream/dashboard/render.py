"""Inline the markup, styles and scripts into one self-contained HTML document."""

import base64
import hashlib
from pathlib import Path
from string import Template

import msgspec

from chartstream.monitoring.overview import Overview

_ASSET_DIRECTORY = Path(__file__).parent
# The scripts are concatenated in this order into one module, so they share their declarations.
_SCRIPTS = ("elements", "tables", "summary", "charts", "timeline", "map", "panels", "tag_form", "main")
_STYLES = ("theme", "layout", "components")


def render_report(overview: Overview) -> str:
    """Render a static page that embeds `overview`. It contains no note text and can make no requests."""
    # Escape "<", the only character that can terminate the script element early.
    report = msgspec.json.encode({"overview": overview}).decode().replace("<", r"\u003c")
    return _render_page(report, connect_source="'none'")


def render_live_page() -> str:
    """Render a page that polls its own server for the overview."""
    return _render_page("null", connect_source="'self'")


def _render_page(report: str, connect_source: str) -> str:
    style = "\n".join(_read_asset(f"styles/{name}.css") for name in _STYLES)
    script = "\n".join(_read_asset(f"scripts/{name}.js") for name in _SCRIPTS)
    library = _read_asset("vendor/chart.umd.min.js")
    policy = (
        f"default-src 'none'; script-src {_compute_csp_hash(library)} {_compute_csp_hash(script)}; "
        f"style-src {_compute_csp_hash(style)}; connect-src {connect_source}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    markup = Template(_read_asset("page.html"))
    return markup.substitute(policy=policy, style=style, library=library, script=script, report=report)


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text(encoding="utf-8")


def _compute_csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
