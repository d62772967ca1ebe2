"""Kill a busy server 1,000 times with SIGKILL, and check after each that all it had acknowledged is there."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import report
from tests.crashes import crash_repeatedly

STORES = 50  # each check reads back every version, so one store would take ever longer
KILLS_FOR_EACH = 20


def run():
    done = Counter()
    for seed in range(STORES):
        with TemporaryDirectory() as folder:
            done += crash_repeatedly(Path(folder), KILLS_FOR_EACH, seed)
    report(
        f"{STORES * KILLS_FOR_EACH:,} kills of a busy server",
        "nothing lost",
        ", ".join(f"{what.replace('_', ' ')}: {count:,}" for what, count in sorted(done.items())),
    )
