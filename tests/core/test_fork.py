"""Child processes: nothing hangs, results keep their bits, and the child is parallel too."""

import re
from pathlib import Path

import pytest

from tests.processes import linux_only, needs_openmp, run_python

pytestmark = [pytest.mark.any_isa, linux_only, needs_openmp]


def work(_=None):
    """Run every operation on three threads. Return the checksums, and the threads now alive."""
    import fastconv
    from tests.operations import digest
    from tests.processes import thread_count

    fastconv.set_num_threads(3)
    return digest(), thread_count()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool_workers_after_the_parent_ran(method):
    run_python(
        f"""
        import multiprocessing
        from tests.core.test_fork import work

        expected, _ = work()
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            checksums, threads = pool.apply(work)
        assert checksums == expected and threads >= 3
        checksums, threads = work()
        assert checksums == expected and threads >= 3
        """,
        OPENBLAS_NUM_THREADS="1",
    )


# The parent runs a team in the OpenMP runtime that fastconv will use, but does not import fastconv.
FORK_AFTER_FOREIGN_TEAM = """
    import ctypes, glob, importlib.util, os

    [package] = importlib.util.find_spec("fastconv").submodule_search_locations
    runtime = ctypes.CDLL(glob.glob(f"{package}/_core/openmp.*.so")[0])
    runtime.GOMP_parallel(ctypes.CDLL(None).getpid, None, 3, 0)
    assert len(os.listdir("/proc/self/task")) >= 3

    def continue_in_child():
        if child := os.fork():
            os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    continue_in_child()
"""


def test_first_import_in_the_child_of_a_parent_that_ran_openmp():
    run_python(
        FORK_AFTER_FOREIGN_TEAM
        + """
    from tests.core.test_fork import work

    expected, threads = work()
    assert threads >= 3
    continue_in_child()
    checksums, threads = work()
    assert checksums == expected and threads >= 3
    """,
        OPENBLAS_NUM_THREADS="1",
    )


FORK_FROM_C = """
    import ctypes, os

    def continue_in_child(fork):
        if child := fork():
            os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    c_fork = ctypes.PyDLL(None).fork  # as uWSGI forks: Python's hooks do not run
"""
WORK_THROUGH_FORKS = """
    import fastconv, numpy as np
    from tests.processes import thread_count

    fastconv.set_num_threads(3)
    ones = np.ones((400, 400))
    for fork in (c_fork, os.fork, c_fork, int):
        assert (fastconv.matmul(ones, ones) == 400).all() and thread_count() >= 3
        continue_in_child(fork)
    print("done")
"""


def test_forks_from_c():
    assert run_python(FORK_FROM_C + WORK_THROUGH_FORKS, OPENBLAS_NUM_THREADS="1") == "done"


@pytest.mark.unsanitized
def test_forks_with_a_libgomp_that_cannot_end_a_team(tmp_path):
    """Older PyTorch wheels bring one. Here the newer names are taken out of a copy of ours."""
    maps = run_python("import fastconv; print(open('/proc/self/maps').read())")
    if not (path := re.search(r"/\S*libgomp\S*", maps)):
        pytest.skip("this build has another OpenMP runtime")
    library = Path(path[0]).read_bytes().replace(b"OMP_5.", b"OMP_X.")
    (old := tmp_path / "libgomp.so").write_bytes(library.replace(b"omp_pause_", b"omp_xxxxx_"))
    load = f"""
    assert not hasattr(ctypes.CDLL("{old}"), "omp_pause_resource_all")
    import fastconv
    assert "{path[0]}" not in open("/proc/self/maps").read()
    """
    assert run_python(FORK_FROM_C + load + WORK_THROUGH_FORKS, OPENBLAS_NUM_THREADS="1") == "done"


def test_a_child_with_a_deputy_may_call_while_it_exits():
    printed = run_python(
        FORK_AFTER_FOREIGN_TEAM
        + """
    import atexit, fastconv, numpy as np

    fastconv.set_num_threads(3)
    ones = np.ones((400, 400))
    fastconv.matmul(ones, ones)
    atexit.register(lambda: print(fastconv.matmul(ones, ones).min()))
    """
    )
    assert printed == "400.0"


def test_a_child_has_no_team_when_other_libraries_join_their_threads_at_exit():
    code = """
    import atexit, time

    @atexit.register
    def after_the_handler_of_fastconv():
        deadline = time.monotonic() + 5  # Linux lists a thread for a moment after it is joined
        while thread_count() > 1 and time.monotonic() < deadline:
            time.sleep(0.01)
        print(thread_count())
    """
    printed = run_python(FORK_FROM_C + code + WORK_THROUGH_FORKS, OPENBLAS_NUM_THREADS="1")
    assert printed.split() == ["done", "1"]


def test_forks_from_any_thread_while_another_is_in_a_kernel():
    run_python(
        """
        import os, threading
        from concurrent.futures import ThreadPoolExecutor
        import fastconv, numpy as np

        fastconv.set_num_threads(3)
        ones, done = np.ones((300, 300)), threading.Event()

        def right():
            return (fastconv.matmul(ones, ones) == 300).all()

        def keep_busy():
            while not done.is_set():
                assert right()

        def fork():
            assert right()
            if not (child := os.fork()):
                os._exit(0 if right() else 1)
            assert os.waitpid(child, 0)[1] == 0

        with ThreadPoolExecutor(2) as pool:
            busy = pool.submit(keep_busy)
            try:
                for _ in range(5):
                    fork()
                    pool.submit(fork).result()
            finally:
                done.set()
            busy.result()
        """
    )


def test_an_error_in_the_deputy_reaches_the_caller():
    printed = run_python(
        FORK_AFTER_FOREIGN_TEAM
        + """
    import threading
    from fastconv._core.threads import lead

    def kernel(threads):
        raise MemoryError(threading.get_native_id() != os.getpid())

    try:
        lead(kernel, 1e9, 2)
    except MemoryError as error:
        print(error)
    """
    )
    assert printed == "True"


def test_an_interrupt_waits_for_the_deputy_to_stop_writing():
    run_python(
        FORK_AFTER_FOREIGN_TEAM
        + """
    import signal, threading, time
    from fastconv._core import threads as _threads

    def kernel(threads):
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.3)
        finished.append(threads)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    finished = []
    try:
        _threads.lead(kernel, 1e9, 2)
    except KeyboardInterrupt:
        assert finished == [2]
    else:
        raise AssertionError("the interrupt was lost")
    """
    )
