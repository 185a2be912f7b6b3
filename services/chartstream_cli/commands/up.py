"""Run Apache Kafka and every service on loopback, until Ctrl-C."""

import argparse
import os
from pathlib import Path

from chartstream.runtime.logging import start_logging
from chartstream.runtime.settings import DASHBOARD_PORT, Settings, get_variable_name
from chartstream_cli.local.stack import HTTP_PORT, MLLP_PORT, Stack
from chartstream_cli.options import add_lexicon_option

# Each option is also a setting, and overrides its environment variable.
_OPTIONS = {
    "broker": ("HOST:PORT", "use this cluster, and start no Kafka"),
    "model": ("NAME_OR_DIR", "a shipped bundle or a directory (default: en)"),
    "port": ("PORT", f"for the dashboard, /metrics and /readyz (default: {DASHBOARD_PORT})"),
    "http_port": ("PORT", f"for POST /notes (default: {HTTP_PORT})"),
    "mllp_port": ("PORT", f"for HL7 v2 over MLLP (default: {MLLP_PORT})"),
    "target_f1": ("F1", "the minimum estimated F1 of a covered note (default: the bundle's)"),
    "rules": ("DIR", "a site's own cues, headings and terms"),
    "schema": ("FILE", "limit notes and entities to a use case"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="for topics and bundles (default: ~/.local/share/chartstream)",
    )
    parser.add_argument("--kafka-port", type=int, default=9092, metavar="PORT", help="default: 9092")
    parser.add_argument("--with-text", action="store_const", const="true", help="add text to each result")
    add_lexicon_option(parser)
    for name, (metavar, help_text) in _OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=help_text)


def run(arguments: argparse.Namespace) -> int:
    overrides = {
        get_variable_name(name): value
        for name in (*_OPTIONS, "with_text")
        if (value := getattr(arguments, name))
    }
    if arguments.lexicon:
        overrides[get_variable_name("lexicon")] = os.pathsep.join(arguments.lexicon)
    environment = {**os.environ, **overrides}
    start_logging("up", Settings.from_environment(environment).log_level, library_level="critical")
    Stack(environment, arguments.data_dir, arguments.kafka_port).run()
    return 0
