"""How much more memory this process and its workers may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller's name, which is empty in cgroups v2: the limit, the use, and the prefix of
# the counters in memory.stat.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_memory() -> int:
    """In bytes. A container's or a batch job's limit counts, which psutil does not see."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _FILES:
            continue
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            # A level may be hidden from a container, or have "max" for its limit.
            with suppress(OSError, ValueError):
                yield _room(_CGROUPS / controller / level, *_FILES[controller])


def _room(folder: Path, limit: str, use: str, prefix: str) -> int:
    free = int((folder / limit).read_text()) - int((folder / use).read_text())
    counters = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    # Cached pages of files count as used, but are given up on demand.
    return free + sum(int(counters.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
