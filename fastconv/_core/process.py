"""What Linux tells about this process. Other systems have none of these files, and no limits."""

import os
import re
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
    """The process's CPU cgroups, of either version, and their ancestors, whose quotas bind too."""
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        usual = [("/", "/sys/fs/cgroup/cpu" if controllers else "/sys/fs/cgroup")]
        for group, mount_point in list(_mounts(root, version=1 if controllers else 2)) or usual:
            # A container mounts its own group, so the path to that group is not repeated there.
            below = os.path.relpath(path, group).split("/")
            names = [] if below[0] in (".", "..") else below
            for depth in range(len(names) + 1):
                yield "/".join([root + mount_point, *names[:depth]])


def _mounts(root: str, version: int) -> Iterator[tuple[str, str]]:
    """Where the CPU controller is mounted: the group at the top of each mount, and its folder."""
    for line in _read(f"{root}/proc/self/mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, *_, options = filesystem.split(" ") if filesystem else ("", "")
        if kind == "cgroup2" if version == 2 else kind == "cgroup" and "cpu" in options.split(","):
            group, mount_point = map(_unescaped, mount.split(" ")[3:5])
            yield group, mount_point


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)
