"""List pending dead letters by reason, or replay them."""

import argparse
from collections import Counter

from msgspec.structs import replace

from chartstream.kafka.dead_letters import iter_pending_dead_letters, replay_dead_letters
from chartstream.records.topics import DeadLetter
from chartstream.runtime.settings import Settings
from chartstream_cli.broker import add_broker_option, build_stream_settings, run_with_kafka
from chartstream_cli.tables import print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", help="only dead letters with this reason")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--replay", action="store_true", help="republish each record to notes.raw once")
    action.add_argument("--json", action="store_true", help="print a JSON line per dead letter")
    parser.add_argument(
        "--with-text", action="store_true", help="with --json, add each record's key and value, in base64"
    )
    add_broker_option(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = build_stream_settings(arguments)
    if arguments.replay:
        replayed_count, skipped_count = run_with_kafka(replay_dead_letters(settings, arguments.reason))
        print(f"Replayed {replayed_count:,}. Any that fail again become new dead letters.")
        if skipped_count:
            print(f"Dismissed {skipped_count:,} that hold no record to replay.")
    elif arguments.json:
        run_with_kafka(_print_json_lines(settings, arguments.reason, arguments.with_text))
    else:
        run_with_kafka(_print_summary(settings, arguments.reason))
    return 0


async def _print_json_lines(settings: Settings, reason: str | None, with_text: bool) -> None:
    async for _, dead_letter in iter_pending_dead_letters(settings, reason):
        print_json(dead_letter if with_text else replace(dead_letter, key=None, value=None))


async def _print_summary(settings: Settings, reason: str | None) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    latest: dict[tuple[str, str], DeadLetter] = {}
    async for _, dead_letter in iter_pending_dead_letters(settings, reason):
        counts[dead_letter.reason, dead_letter.service] += 1
        latest[dead_letter.reason, dead_letter.service] = dead_letter
    if not counts:
        print("No dead letter is waiting.")
    rows = ((*group, count, latest[group].detail) for group, count in counts.most_common())
    print_table(("reason", "service", "letters", "the latest"), rows)
