"""Check PyTorch and ONNX Runtime against fastconv, and print what is found.

Usage: python examples/check_backends.py [torch] [onnxruntime] [--ops "conv*"] [--dtypes float32]
"""

import argparse
import importlib
import importlib.metadata
import importlib.util

from fastconv.testing import check_backend

LIBRARIES = ["torch", "onnxruntime"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("libraries", nargs="*", help=f"any of {LIBRARIES}; by default all")
    parser.add_argument("--ops", nargs="+", help="names or patterns; by default all")
    parser.add_argument("--dtypes", nargs="+", help="by default the usual floats and integers")
    arguments = parser.parse_args()
    if unknown := set(arguments.libraries) - set(LIBRARIES):
        parser.error(f"no adapter for {', '.join(unknown)}; choose from {LIBRARIES}")

    for library in arguments.libraries or LIBRARIES:
        if not importlib.util.find_spec(library):
            print(f"== {library} is not installed; `make peers` installs it ==\n")
            continue
        backend = importlib.import_module(f"backends.{library}_backend").BACKEND
        print(f"== {library} {importlib.metadata.version(library)} ==\n")
        print(check_backend(backend, arguments.ops, arguments.dtypes, isolate=True), end="\n\n")


if __name__ == "__main__":
    main()
