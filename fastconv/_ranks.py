"""Publishing a function of any rank as its 1-D, 2-D and 3-D versions."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def for_each_rank(
    function: Callable[Concatenate[int, _Arguments], _Result],
) -> list[Callable[_Arguments, _Result]]:
    """Fix the first argument at 1, 2 and 3. The docstring is a template, and moves to these."""
    signature = inspect.signature(function)
    signature = signature.replace(parameters=list(signature.parameters.values())[1:])
    template, function.__doc__ = function.__doc__ or "", None
    function.__qualname__ += "{1,2,3}d"  # the name in Python's errors about arguments
    return [_for_rank(function, rank, signature, template) for rank in (1, 2, 3)]


def _for_rank(
    function: Callable[..., Any], rank: int, signature: inspect.Signature, template: str
) -> Callable[..., Any]:
    def version(*arguments: Any, **options: Any) -> Any:
        return function(rank, *arguments, **options)

    version.__name__ = version.__qualname__ = f"{function.__name__}{rank}d"
    version.__module__ = function.__module__
    version.__signature__ = signature  # type: ignore[attr-defined]
    version.__doc__ = template.format(
        rank=rank,
        data=("signals", "images", "volumes")[rank - 1],
        axes=("L", "H, W", "D, H, W")[rank - 1],
        open="[" * rank,
        close="]" * rank,
        ones="1, " * (rank - 1),
    ).replace(",))", "))" if rank > 1 else ",))")
    return version
