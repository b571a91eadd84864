"""How many threads a call gets, and that the number never shows in its result."""

import inspect
import linecache
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastconv._shared.tasks import set_team_threshold
from threadpoolctl import threadpool_limits

import fastconv
from fastconv._core import process as _process
from tests.operations import OPERATIONS, bits, digest, draw
from tests.processes import linux_only, needs_openmp, run_python

any_isa = pytest.mark.any_isa


@pytest.mark.parametrize("name", OPERATIONS)
def test_same_bits_at_every_thread_count(name, set_threads, request):
    usual = set_team_threshold(0)  # so small calls have more threads than work
    request.addfinalizer(lambda: set_team_threshold(usual))
    for seed in range(10):
        call = draw(name, seed, large=seed < 3)
        set_threads(1)
        expected = bits(call.run())
        for threads in (2, 3, 16):
            set_threads(threads)
            assert bits(call.run()) == expected, f"{threads} threads: {call}"


@any_isa
def test_same_bits_when_openmp_grants_fewer_threads_than_asked():
    code = "import fastconv, tests.operations as o; fastconv.set_num_threads(7); print(o.digest())"
    assert run_python(code, OMP_DYNAMIC="true", OMP_NUM_THREADS="2") == str(digest())


@any_isa
@needs_openmp
def test_no_number_exceeds_openmps_limit():
    code = "import fastconv; fastconv.set_num_threads(7); print(fastconv.get_num_threads())"
    assert run_python(code, OMP_THREAD_LIMIT="3") == "3"


@any_isa
def test_calls_from_many_python_threads(set_threads):
    set_threads(2)
    calls = [draw(name, seed, large=seed == 0) for name in OPERATIONS for seed in range(3)]
    repeated = [call for call in calls for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda call: bits(call.run()), repeated))
    for i, call in enumerate(calls):
        assert results[3 * i : 3 * i + 3] == [bits(call.run())] * 3, str(call)


@any_isa
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", OPERATIONS)
def test_python_runs_while_a_kernel_does(name, threads, set_threads):
    """The interpreter never switches threads by itself here, so the kernel must release the GIL."""
    call, seen = draw(name, large=True), threading.Event()

    def keep_calling():
        for _ in range(2000):
            if not seen.is_set():
                call.run()

    worker, interval = threading.Thread(target=keep_calling), sys.getswitchinterval()
    set_threads(threads)
    sys.setswitchinterval(1000)
    try:
        worker.start()
        while worker.is_alive():
            if is_in_a_kernel(sys._current_frames().get(worker.ident)):
                seen.set()
            worker.join(1e-4)
    finally:
        sys.setswitchinterval(interval)
    assert seen.is_set()


def is_in_a_kernel(frame):
    """Whether a frame's line calls compiled code of ours. NumPy releases the GIL too."""
    if frame is None:
        return False
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
    names = frame.f_globals | dict(frame.f_locals)
    called = [names.get(name) for name in re.findall(r"(\w+)[(.]", line)]
    files = [getattr(inspect.getmodule(value), "__file__", "") for value in called]
    return any(re.search(r"/fastconv/.*\.so$", file) for file in files)


@any_isa
@needs_openmp
def test_set_num_threads_overrides_the_default_in_every_thread(set_threads):
    default = fastconv.get_num_threads()
    set_threads(np.int64(default + 5))
    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
        assert fastconv.get_num_threads() == default + 5
        assert pool.submit(fastconv.get_num_threads).result() == default + 5
    set_threads(None)
    assert fastconv.get_num_threads() == default


@any_isa
@pytest.mark.parametrize("n", [0, -1, 2**40, 2.0, "2", True])
def test_a_bad_thread_count_changes_nothing(n):
    before = fastconv.get_num_threads()
    with pytest.raises((TypeError, ValueError), match="n must be"):
        fastconv.set_num_threads(n)
    assert fastconv.get_num_threads() == before


@any_isa
@linux_only
@needs_openmp
@pytest.mark.parametrize(
    ("limit", "environment", "most"),
    [
        ("", {}, 1024),
        ("", {"OMP_NUM_THREADS": "1"}, 1),
        ("", {"OMP_NUM_THREADS": "999"}, 999),
        ("", {"OMP_THREAD_LIMIT": "1"}, 1),
        ("", {"OMP_PROC_BIND": "true"}, 1024),
        ("import threadpoolctl; threadpoolctl.threadpool_limits(1)", {}, 1),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}, 1),
        ("fastconv._core.process.cpu_quota = lambda: 1", {}, 1),
    ],
)
def test_default_team_respects_limits(limit, environment, most):
    printed = run_python(
        f"""
        import os, time, fastconv, numpy as np
        {limit}
        fastconv.matmul(np.ones((300, 300)), np.ones((300, 300)))
        for _ in range(500):  # a joined thread stays listed for a moment
            time.sleep(0.01 * (len(os.listdir("/proc/self/task")) > fastconv.get_num_threads()))
        print(fastconv.get_num_threads(), len(os.listdir("/proc/self/task")))
        """,
        OPENBLAS_NUM_THREADS="1",
        **environment,
    )
    expected = min(most, len(os.sched_getaffinity(0)), _process.cpu_quota() or most)
    assert printed == f"{expected} {expected}"


V1 = "3:cpuset:/other\n2:cpu,cpuacct:/pod/box\n"


def v1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": quota, f"cpu/{folder}/cpu.cfs_period_us": "100000"}


@any_isa
@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, None),
        ("0::/\n", {"cpu.max": "max 100000"}, None),
        ("0::/\n", {"cpu.max": "400000 100000"}, 4),
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/\n", {"cpu.max": "1000 100000"}, 1),
        ("0::/a/b:c\n", {"a/b:c/cpu.max": "800000 100000", "a/cpu.max": "150000 50000"}, 3),
        ("0::/a\n", {"b/cpu.max": "100000 100000"}, None),
        ("0::/host/path\n", {"cpu.max": "200000 100000"}, 2),
        (V1, v1("pod/box", "-1"), None),
        (V1, v1("pod/box", "-1") | v1("pod", "250000") | v1("other", "100000"), 3),
        (V1, v1(".", "200000"), 2),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, expected):
    assert quota_in(tmp_path, membership, "", files) == expected


def mount(group, folder, kind="cgroup", options="rw,cpu,cpuacct"):
    return (
        f"31 25 0:27 {group} /sys/fs/cgroup/{folder} rw,nosuid shared:9 - {kind} none {options}\n"
    )


@any_isa
@pytest.mark.parametrize(
    ("membership", "mounts", "files", "expected"),
    [
        (V1, mount("/pod", "cpu"), v1("box", "300000") | v1(".", "-1"), 3),
        (V1, mount("/pod", "cpu"), v1("box", "300000") | v1(".", "200000"), 2),
        (V1, mount("/pod", "cpu"), v1("pod/box", "100000"), None),
        (V1, mount("/pod/box", "cpu"), v1(".", "200000") | v1("box", "100000"), 2),
        (V1, mount("/po", "cpu"), v1(".", "200000") | v1("d/box", "100000"), 2),
        (V1, mount("/", "cpu/a\\040b"), v1("a b/pod", "400000"), 4),
        (V1, mount("/", "cpu/set", options="rw,cpuset"), v1("set", "100000"), None),
        ("0::/a/b\n", mount("/a", "unified", "cgroup2"), {"unified/b/cpu.max": "5 1"}, 5),
    ],
)
def test_cgroups_are_found_through_their_mounts(tmp_path, membership, mounts, files, expected):
    assert quota_in(tmp_path, membership, mounts, files) == expected


def quota_in(root, membership, mounts, files):
    tree = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    tree |= {"proc/self/cgroup": membership, "proc/self/mountinfo": mounts}
    for name, text in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return _process.cpu_quota(str(root))
