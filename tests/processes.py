"""Running a scenario in a new interpreter, where a crash or a hang fails only its own test."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from fastconv._core import openmp

PATIENCE_SECONDS = 400  # only a hang takes this long, even in an emulator
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_openmp = pytest.mark.skipif(not openmp.version, reason="this build is serial")


def run_python(code, folder=Path(__file__).parents[1], **environment):
    """Run `code`, which must succeed, and return what it printed."""
    inherited = {name: value for name, value in os.environ.items() if "OMP_NUM" not in name}
    with subprocess.Popen(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code)],
        cwd=folder,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            printed, errors = process.communicate(timeout=PATIENCE_SECONDS)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)  # its forked children too
            raise
    assert process.returncode == 0, f"status {process.returncode}\n{printed[-2000:]}\n{errors}"
    return printed.strip()


def thread_count():
    return len(os.listdir("/proc/self/task"))
