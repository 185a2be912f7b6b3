"""The coverage dashboard. The monitor serves it live, and `run --report` writes it to one file."""

from chartstream.dashboard.render import render_live_page, render_report

__all__ = ["render_live_page", "render_report"]
