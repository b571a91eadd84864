"""Child processes: nothing hangs, results keep their bits, and the child is parallel too."""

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
    runtime = ctypes.CDLL(glob.glob(f"{package}/_kernels/host.*.so")[0])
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


def test_such_a_child_may_call_while_it_exits():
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


def test_an_interrupt_waits_for_the_deputy_to_stop_writing():
    run_python(
        FORK_AFTER_FOREIGN_TEAM
        + """
    import signal, threading, time
    from fastconv._core import threads as _threads

    def kernel(finished, threads):
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.3)
        finished.append(threads)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    _threads.set_num_threads(2)
    finished = []
    try:
        _threads.launch(kernel, 1e9, finished)
    except KeyboardInterrupt:
        assert finished == [2]
    else:
        raise AssertionError("the interrupt was lost")
    """
    )
