"""One docstring for the 1-D, 2-D and 3-D versions of a function."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def documented(template: str) -> Callable[[_Function], _Function]:
    """Give a function such as `conv2d` a docstring, with the fields filled in for its rank."""

    def document(function: _Function) -> _Function:
        rank = int(function.__name__[-2])
        text = template.format(
            rank=rank,
            data=("signals", "images", "volumes")[rank - 1],
            axes=("L", "H, W", "D, H, W")[rank - 1],
            open="[" * rank,
            close="]" * rank,
            ones="1, " * (rank - 1),
        )
        function.__doc__ = text.replace(",))", "))") if rank > 1 else text
        return function

    return document
