"""The memory and the cores that this process may use: the machine's, or less where a container caps them."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePosixPath

_OWN_PROCESS = Path("/proc/self")
_ASSUMED_MEMORY = 8 * 2**30


def memory_bytes(process: Path = _OWN_PROCESS) -> int:
    caps = []
    with suppress(AttributeError, ImportError):
        import resource

        caps.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        caps += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for group in _control_groups(process, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            caps += _numbers_in(group / name)
    return min((cap for cap in caps if cap > 0), default=_ASSUMED_MEMORY)


def resident_bytes() -> int:
    """0 where the system does not tell."""
    pages = _numbers_in(_OWN_PROCESS / "statm")
    return pages[1] * mmap.PAGESIZE if pages else 0


def cores(process: Path = _OWN_PROCESS) -> int:
    """A quota of processor time counts as the cores that it would keep busy, rounded up."""
    caps = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups(process, "cpu"):
        match _numbers_in(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period]:
                caps.append(ceil(quota / period))
    return min(caps)


def _numbers_in(*paths: Path) -> list[int]:
    """No limit is written `max` or `-1`, which are left out, as are the files of the other version of cgroups."""
    return [int(word) for path in paths for word in _text_of(path).split() if word.isdecimal()]


def _control_groups(process: Path, controller: str) -> Iterator[Path]:
    """The folders of the process's cgroup, and of all above it that can be seen, since each one's limit holds."""
    for line in _text_of(process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        is_version_2 = not controllers
        if not (is_version_2 or controller in controllers.split(",")):
            continue
        group = PurePosixPath(path)
        for root, folder in _mounts(process, None if is_version_2 else controller):
            # A container may be shown only its own part of the tree.
            within = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
            yield from (folder / level for level in (within, *within.parents))


def _mounts(process: Path, controller: str | None) -> Iterator[tuple[str, Path]]:
    """Which group is mounted at which folder: for a controller of version 1 or, with None, for version 2."""
    for line in _text_of(process / "mountinfo").splitlines():
        place, _, source = line.partition(" - ")
        root, folder = place.split()[3:5]
        kind, *_, options = source.split()
        if kind == "cgroup2" if controller is None else kind == "cgroup" and controller in options.split(","):
            yield root, Path(folder)


def _text_of(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
