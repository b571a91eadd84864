"""What the prepared operators share: their pickle format and their repr."""

from typing import Any

import numpy as np

_FORMAT_VERSION = 1


class Prepared:
    """An operator that pickles as its plain arguments, never as packed bytes, which suit one CPU.

    A subclass sets ``__module__ = "fastconv"``, so that a pickle names no private module.
    """

    def _arguments(self) -> dict[str, Any]:
        """The keyword arguments that make an equal operator, as arrays and built-in values."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _FORMAT_VERSION, "arguments": self._arguments()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != _FORMAT_VERSION:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {state['version']}, but this "
                f"release reads format {_FORMAT_VERSION}: upgrade fastconv"
            )
        type(self).__init__(self, **state["arguments"])

    def __repr__(self) -> str:
        shown = [
            f"{name}=<{value.dtype} {value.shape}>"
            if isinstance(value, np.ndarray)
            else f"{name}={value!r}"
            for name, value in self._arguments().items()
            if value is not None
        ]
        return f"{type(self).__name__}({', '.join(shown)})"
