"""Run one service, configured by CHARTSTREAM_* variables."""

import argparse
import importlib

from chartstream.kafka.service import run_service
from chartstream.kafka.topics import SERVICE_INPUTS
from chartstream.runtime.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", choices=SERVICE_INPUTS, metavar="SERVICE", help=", ".join(SERVICE_INPUTS))


def run(arguments: argparse.Namespace) -> int:
    settings = Settings.from_environment()
    service = importlib.import_module(f"chartstream_{arguments.service}.service")
    run_service(arguments.service, service.serve, settings)
    return 0
