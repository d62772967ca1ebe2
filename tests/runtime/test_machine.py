"""A container's limits, from files laid out as Linux lays them out, and the defaults that follow from them."""

import os

import pytest

from betaline import machine
from betaline.settings import GIB, MIB, Settings

NO_LIMIT_IN_VERSION_1 = "9223372036854771712"
LAYOUTS = {
    "version 2, in a namespace": (
        "0::/",
        ["/ {}/all rw - cgroup2 cgroup2 rw"],
        {"all/memory.max": 300 * MIB, "all/cpu.max": "250000 100000"},
    ),
    "version 2, capped further up": (
        "0::/pods/pod/box",
        ["/ {}/all rw shared:9 - cgroup2 cgroup2 rw,nsdelegate"],
        {
            "all/pods/pod/box/memory.max": "max",
            "all/pods/pod/box/cpu.max": "max 100000",
            "all/pods/pod/memory.max": 300 * MIB,
            "all/pods/memory.max": 900 * MIB,
            "all/pods/cpu.max": "150000 50000",
            "all/pods/neighbour/memory.max": 100 * MIB,
        },
    ),
    "version 1, shown its own group": (
        "4:memory:/docker/box\n2:cpu,cpuacct:/docker/box\n1:cpuset:/",
        ["/docker/box {}/m rw - cgroup cgroup rw,memory", "/docker/box {}/c rw - cgroup cgroup rw,cpu,cpuacct"],
        {"m/memory.limit_in_bytes": 300 * MIB, "c/cpu.cfs_quota_us": 300_000, "c/cpu.cfs_period_us": 100_000},
    ),
    "version 1, capped further up, beside an unused version 2": (
        "4:memory:/a/b\n1:cpu:/a/b\n0::/",
        ["/ {}/m rw - cgroup cgroup rw,memory", "/ {}/c rw - cgroup cgroup rw,cpu", "/ {}/u rw - cgroup2 none rw"],
        {
            "m/a/b/memory.limit_in_bytes": NO_LIMIT_IN_VERSION_1,
            "m/a/memory.limit_in_bytes": 300 * MIB,
            "c/a/b/cpu.cfs_quota_us": -1,
            "c/a/b/cpu.cfs_period_us": 100_000,
            "c/a/cpu.cfs_quota_us": 201_000,
            "c/a/cpu.cfs_period_us": 100_000,
        },
    ),
}


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_counts(tmp_path, layout):
    groups, mounts, files = LAYOUTS[layout]
    mountinfo = "\n".join(f"30 20 0:26 {mount.format(tmp_path)}" for mount in mounts)
    for name, content in (files | {"cgroup": groups, "mountinfo": mountinfo}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert (machine.memory_bytes(tmp_path), machine.cores(tmp_path)) == (300 * MIB, 3)


def test_without_cgroups_the_machine_counts(tmp_path):
    assert machine.cores(tmp_path) == 64
    assert machine.memory_bytes(tmp_path) >= machine.memory_bytes()


def test_workers_share_the_machine(monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 8 * GIB)
    monkeypatch.setattr(machine, "cores", lambda: 9)
    for workers, threads in [(1, 9), (4, 2), (10, 1)]:
        settings = Settings(workers=workers)
        assert 4 * GIB < workers * (settings.memory_budget_bytes + settings.model_cache_bytes) < 7 * GIB
        assert settings.max_memory_bytes < settings.memory_budget_bytes
        assert settings.thread_count == threads


def test_a_limit_that_was_set_stands(monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: GIB)
    settings = Settings(max_memory_bytes=5 * GIB, model_cache_bytes=GIB)
    assert (settings.max_memory_bytes, settings.model_cache_bytes) == (5 * GIB, GIB)
    assert settings.memory_budget_bytes >= 8 * GIB
    assert Settings(memory_budget_bytes=800).max_memory_bytes == 500
