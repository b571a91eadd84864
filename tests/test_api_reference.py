"""docs/api.md lists exactly the public names, with their present signatures."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import fastconv

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(not PAGE.parent.exists(), reason="the tests were copied without the manual"),
]

SUBMODULES = [found.name for found in pkgutil.iter_modules(fastconv.__path__)]
MODULES = ["fastconv", *(f"fastconv.{name}" for name in SUBMODULES if not name.startswith("_"))]
RESULTS = {"Finding", "Report"}  # classes that only fastconv makes


def load(name):
    if name == "fastconv.onnx":
        pytest.importorskip("onnx")
    return importlib.import_module(name)


def documented(module):
    """Map each name that opens a bullet in a module's section to its "(parameters)", or ""."""
    section = PAGE.read_text("utf-8").partition(f"\n## `{module}`\n")[2].partition("\n## ")[0]
    entries = {}
    for opening in re.findall(r"^ *- (`.*?`):", section, re.MULTILINE):
        for name, parameters in re.findall(r"`([^`(]+)([^`]*)`", opening):
            entries |= {name.replace("{1,2,3}", rank): parameters for rank in "123"}
    return entries


def public(module):
    """Map a module's public names, and the methods of its classes, to their objects."""
    found = {}
    for name in module.__all__:
        found[name] = value = getattr(module, name)
        if inspect.ismodule(value):
            del found[name]
        elif inspect.isclass(value) and (module, value) != (fastconv, fastconv.MatMulAxes):
            for member, method in inspect.getmembers(value, is_ours):
                if member == "__call__" or not member.startswith("_"):
                    found[f"{name}.{member}"] = method
    return found


def is_ours(member):
    is_method = inspect.isfunction(member) or inspect.ismethod(member)
    return is_method and member.__module__.startswith("fastconv")


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, p.default) for p in parameters if p.name not in ("self", "cls")]


@pytest.mark.parametrize("name", MODULES)
def test_the_page_lists_exactly_the_public_names(name):
    assert set(documented(name)) == set(public(load(name)))


@pytest.mark.parametrize("name", MODULES)
def test_the_signatures_are_current(name):
    entries = documented(name)
    for entry, value in public(load(name)).items():
        if not callable(value) or entry in RESULTS:
            continue
        if text := entries[entry]:
            expected = parameters_of(eval(f"lambda {text[1:-1]}: None", {"np": np}))
        else:  # a twin or a re-export, whose signature stands with its namesake
            assert documented("fastconv")[entry] or documented("fastconv.axes")[entry], entry
            expected = parameters_of(getattr(fastconv, entry))
        if name == "fastconv.dask":
            expected = [parameter for parameter in expected if parameter[0] != "out"]
        actual = parameters_of(value)
        if name == "fastconv.grad":
            assert (actual[0][0], actual[-2][0]) == ("dy", "wrt"), entry
            del actual[0], actual[-2]
        assert actual == expected, entry
