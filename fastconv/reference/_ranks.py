"""Names for the functions that are written once and made for ranks 1, 2 and 3."""

from collections.abc import Callable
from typing import Any


def twin(function: Callable[..., Any], rank: int) -> Callable[..., Any]:
    """Name `function` after the public one that it mirrors, so that it prints and pickles so."""
    name = f"{function.__name__}{rank}d"
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Plain NumPy twin of `fastconv.{name}`."
    return function
