"""An object in a process of its own, which runs only while it is being called.

An idle thread pool spins, and slows whoever is timed next. A stopped process cannot.
"""

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from typing import Any


class Failure(Exception):
    """The other process raised or died."""


def serve(connection: Connection, kind: type, arguments: tuple) -> None:
    # In a group of its own, a stopped process is ended by the system if its parent dies.
    os.setpgid(0, 0)
    servant = None
    while True:
        try:
            method, parameters = connection.recv()
        except EOFError:
            return
        try:
            servant = servant or kind(*arguments)
            reply = getattr(servant, method)(*parameters)
        except Exception as error:
            reply = Failure(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
        connection.send(reply)


class Isolated:
    """``kind(*arguments)`` in another process, started on first use and again after a crash."""

    def __init__(self, kind: type, *arguments: Any) -> None:
        self.recipe = kind, arguments
        self.process = None

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(far_end, *self.recipe))
        self.process.start()
        far_end.close()

    def call(self, method: str, *parameters: Any) -> Any:
        if self.process is None:
            self.start()
        try:
            os.kill(self.process.pid, signal.SIGCONT)
            self.connection.send((method, parameters))
            reply = self.connection.recv()
            os.kill(self.process.pid, signal.SIGSTOP)
        except (EOFError, OSError):
            self.close()
            raise Failure("the process crashed") from None
        if isinstance(reply, Failure):
            raise reply
        return reply

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None
