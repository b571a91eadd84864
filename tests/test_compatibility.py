"""Programs, pickles and exports of the first release keep working.

The files in `stored/` were written by that release, and are never edited.
"""

import importlib
import inspect
import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from fastconv.testing import export

STORED = Path(__file__).parent / "stored"
# {module: {name: its parameters, or None if it is not called}}
SIGNATURES = json.loads((STORED / "signatures-1.json").read_text("utf-8"))


def parameters_of(function):
    """Each parameter as its kind and its text, as in ``KEYWORD_ONLY out=None``."""
    return [
        f"{p.kind.name} {p.replace(annotation=p.empty)}"
        for p in inspect.signature(function).parameters.values()
    ]


def extends(new, old):
    """Whether every call that fits the `old` parameters means the same to the `new` ones."""
    positional = [p for p in old if p.startswith(("POSITIONAL", "VAR_POSITIONAL"))]
    added = set(new) - set(old)
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and all(p.startswith("KEYWORD_ONLY") and "=" in p for p in added)
    )


@pytest.mark.any_isa
@pytest.mark.parametrize(
    ("new", "allowed"),
    [
        (lambda x, stride=1, *, out=None: None, True),
        (lambda x, stride=1, *, clip=None, out=None: None, True),
        (lambda x, stride=1, *, clip, out=None: None, False),
        (lambda x, clip=None, stride=1, *, out=None: None, False),
        (lambda x, stride=2, *, out=None: None, False),
        (lambda x, *, stride=1, out=None: None, False),
        (lambda input, stride=1, *, out=None: None, False),
        (lambda x, stride=1: None, False),
    ],
)
def test_a_signature_may_only_gain_optional_keywords(new, allowed):
    old = parameters_of(lambda x, stride=1, *, out=None: None)
    assert extends(parameters_of(new), old) == allowed


@pytest.mark.any_isa
@pytest.mark.parametrize("module_name", SIGNATURES)
def test_public_names_keep_their_signatures(module_name):
    if module_name == "fastconv.onnx":
        pytest.importorskip("onnx")
    module = importlib.import_module(module_name)
    for name, old in SIGNATURES[module_name].items():
        assert name.partition(".")[0] in module.__all__
        value = reduce(getattr, name.split("."), module)
        assert old is None or extends(parameters_of(value), old), name


def test_pickled_operators_give_the_same_results():
    operators = pickle.loads((STORED / "operators-1.pickle").read_bytes())
    assert len(operators) == 5
    for name, (operator, x, result) in operators.items():
        np.testing.assert_array_equal(operator(x), result, name, strict=True)


@pytest.mark.any_isa
def test_pickled_functions_are_found():
    functions = pickle.loads((STORED / "functions-1.pickle").read_bytes())
    assert ("fastconv", "conv2d") in functions
    for (module, name), function in functions.items():
        assert function is getattr(importlib.import_module(module), name)


@pytest.mark.any_isa
def test_an_export_keeps_its_fields_and_cases(tmp_path, monkeypatch):
    monkeypatch.setattr("fastconv.testing._factors._ROWS", 3)  # the stored index has no mixes
    old = json.loads((STORED / "export-1.json").read_text("utf-8"))
    new = json.loads(export(tmp_path, "max_pool2d", "float32", old["seed"]).read_text("utf-8"))
    assert set(old) <= set(new)
    assert (new["version"], new["seed"]) == (old["version"], old["seed"])
    entries = {entry["id"]: entry for entry in new["cases"]}
    for entry in old["cases"]:
        assert {field: entries[entry["id"]][field] for field in entry} == entry
        with np.load(tmp_path / entry["file"]) as arrays:
            assert list(arrays["x"].shape) == entry["inputs"][0]["shape"]
            assert arrays["expected"].shape == arrays["tolerance"].shape
            assert list(arrays["expected"].shape) == entry["result"]["shape"]
