"""Steering the kernels: forcing a route, seeing which ran, and shrinking their blocks."""

from contextlib import contextmanager

from fastconv._shared import scratch


@contextmanager
def forcing(route):
    """Take `route` wherever it applies, whatever it costs."""
    route.forced = True
    try:
        yield
    finally:
        route.forced = False


def routes_taken(routes, call):
    """Return the names of the routes that a call runs."""
    before = [route.runs for route in routes]
    call()
    return {route.name for route, runs in zip(routes, before) if route.runs > runs}


@contextmanager
def small_blocks(halvings=8):
    """Cut small arrays as large ones are cut, so that they have seams."""
    scratch.shrink_budgets(halvings)
    try:
        yield
    finally:
        scratch.shrink_budgets(0)
