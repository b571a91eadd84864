"""Running a backend in a child process, so that a crash or a hang costs one case."""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from fastconv.testing._case import Case
from fastconv.testing._judge import Fault
from fastconv.testing._trials import Outcome, trials

HANG = "hang"

Function = Callable[..., Any]


class _Lost(Exception):
    """The child ended early. The argument is the fault."""


def isolated_trials(cases: list[Case], function: Function, timeout: float) -> Iterator[Outcome]:
    """Do as `trials` does. After a loss or an exception, a new child starts with the next case."""
    done = 0
    while done < len(cases):
        work = partial(trials, cases, first=done, is_isolated=True)
        try:
            for number, fault in _in_a_child(work, function, timeout):
                done = max(done, number + 1)
                yield number, fault
        except _Lost as loss:
            done = min(done + 1, len(cases))
            yield done - 1, loss.args[0]


def isolated_run(case: Case, function: Function, timeout: float) -> Fault | None:
    try:
        ((_, fault),) = _in_a_child(lambda f: iter([(0, case._judge.run(f))]), function, timeout)
    except _Lost as loss:
        fault = loss.args[0]
    return fault


def _in_a_child(
    work: Callable[[Function], Iterator[Outcome]], function: Function, timeout: float
) -> Iterator[Outcome]:
    context = multiprocessing.get_context("fork")  # a backend need not be picklable
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(work, function, writer))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking beside threads
        child.start()
    writer.close()
    try:
        is_calling = False
        while reader.poll(timeout if is_calling else None):
            message = reader.recv()
            if message is None:
                return
            if isinstance(message, bool):
                is_calling = message
            else:
                yield message
        raise _Lost(Fault("wrong", HANG, f"did not return within {timeout:g} s"))
    except EOFError:
        child.join()
        status = child.exitcode or 0
        cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        raise _Lost(Fault("wrong", "crash", f"crashed its process with {cause}")) from None
    finally:
        child.kill()
        child.join()
        reader.close()


def _serve(
    work: Callable[[Function], Iterator[Outcome]], function: Function, writer: Connection
) -> None:
    """Send True and False around each call of the backend, each outcome, and None at the end."""

    def announced(*arrays: Any, **options: Any) -> Any:
        writer.send(True)
        try:
            return function(*arrays, **options)
        finally:
            writer.send(False)

    announced.__wrapped__ = function  # type: ignore[attr-defined]  # for its signature
    for number, fault in work(announced):
        writer.send((number, fault and fault._replace(error=None)))
    sys.stdout.flush()  # the parent kills this process, which would lose what the backend printed
    writer.send(None)
