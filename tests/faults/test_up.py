"""Failures of the broker that `chartstream up` runs."""

import asyncio
import os
import signal

import pytest

from chartstream.kafka.topics import Topic
from chartstream_cli.local.exit_reasons import describe_log_errors
from chartstream_cli.local.kafka import KafkaNode, find_free_port
from chartstream_cli.local.processes import supervise_processes
from tests.faults.cluster import full_only, truncate_topic
from tests.stack import Stack, wait_until
from tests.support import require_executable


@pytest.mark.kafka
def test_exit_reason_quotes_only_this_runs_error(tmp_path):
    require_executable("java")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "meta.properties").write_text("version=1\ncluster.id=a\nnode.id=7\n")
    node = KafkaNode(tmp_path, find_free_port(), find_free_port())
    node.log_file.write_text("0 [main] ERROR an earlier failure\n")
    broker = node.prepare_process()

    async def run_until_exit():
        async with supervise_processes([broker]):
            await asyncio.to_thread(wait_until, lambda: broker.exit_reason, "Kafka to exit")

    asyncio.run(run_until_exit())

    assert broker.exit_reason.startswith("exited with code 1. Last error: ")
    assert "node id 7" in broker.exit_reason
    assert "earlier" not in describe_log_errors(node.log_file, node.log_file.stat().st_size)


@full_only
@pytest.mark.kafka
def test_up_rewinds_offsets_of_a_log_that_intake_refills(tmp_path):
    require_executable("java")
    stack = Stack(tmp_path, partitions=1)

    def build_notes(source):
        return [{"id": str(index), "source": source, "text": f"Fever {index}."} for index in range(40)]

    with stack.run_services():
        stack.send_notes(build_notes("before"))
        wait_until(lambda: stack.get_metric("chartstream_notes_total") == 40, "the first notes")
        lag_metric = 'chartstream_service_lag_records{service="featurizer"}'
        wait_until(lambda: stack.get_metric(lag_metric) == 0, "the featurizer's commit")
        os.kill(stack.get_pid("kafka"), signal.SIGKILL)
        wait_until(lambda: "kafka was killed by SIGKILL" in stack.log, "the exit reason")
        stack.process.kill()
    for topic in (Topic.RAW, Topic.NOTES):
        truncate_topic(tmp_path / "data" / "kafka", topic.get_full_name(stack.settings))

    with stack.run_services():
        stack.send_notes(build_notes("after"))
        assert len(stack.read_results("after", 40)) == 40
        wait_until(lambda: stack.get_metric("chartstream_notes_total") == 80, "the monitor's count")
    assert "up ERROR notes partition 0 was truncated below offset 40" in stack.log
