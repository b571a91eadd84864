"""What Linux tells about this process. Other systems have none of these files, and no limits."""

import os
from collections.abc import Iterator

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def was_forked() -> bool:
    """Tell whether this process is a copy of its parent, and not a program started afresh."""
    fields = _read("/proc/self/stat").rpartition(")")[2].split()  # the name may hold anything
    return len(fields) > 6 and bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


def cpu_quota(root: str = "") -> int | None:
    """Return how many CPUs' worth of time this process's cgroups allow, rounded up."""
    quotas = []
    for folder in _cgroup_folders(root):
        limit = _read(f"{folder}/cpu.max") or (
            f"{_read(f'{folder}/cpu.cfs_quota_us')} {_read(f'{folder}/cpu.cfs_period_us')}"
        )
        match limit.split():
            case [quota, period] if quota.isdigit():  # otherwise "max" or -1
                quotas.append(-(-int(quota) // int(period)))
    return min(quotas, default=None)


def _cgroup_folders(root: str) -> Iterator[str]:
    """The process's CPU cgroups, of either version, and their ancestors, whose quotas bind too.

    In a container, the top folder may be the only one of these that exists.
    """
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            top = f"{root}/sys/fs/cgroup" + ("/cpu" if controllers else "")
            names = path.rstrip("/").split("/")
            yield from (top + "/".join(names[: depth + 1]) for depth in range(len(names)))
