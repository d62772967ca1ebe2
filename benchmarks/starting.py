"""From the command to the first answer."""

from tempfile import TemporaryDirectory

from benchmarks.harness import MIB, report, serving


def run():
    with TemporaryDirectory() as store:
        for work in ("Start, creating the store", "Start on an existing store"):
            with serving(store=store) as server:
                report(work, f"{server.start_seconds:.2f} s, {server.idle_bytes / MIB:.0f} MiB")
