"""Run every Python block of the manual: each page in its own process and temporary folder.

Usage: python -m tests.doc_blocks [PAGE ...]
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\b.*\n((?:.*\n)*?)\1```$", re.MULTILINE)


def script_of(page):
    """Blank out all but a page's Python blocks, so that a traceback gives the page's line."""
    lines = [""] * (page.count("\n") + 1)
    for block in BLOCK.finditer(page):
        indent, code = block.groups()
        first = page.count("\n", 0, block.start(2))
        for number, line in enumerate(code.splitlines(), first):
            lines[number] = line.removeprefix(indent)
    return "\n".join(lines)


def run(path):
    """Tell whether a page's blocks run. They are a real script, so they can start processes."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, f"{path.stem}_md.py")
        script.write_text(script_of(path.read_text("utf-8")), "utf-8")
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, script]
        finished = subprocess.run(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, timeout=300
        )
    return finished.returncode == 0


def main(names):
    pages = [*map(Path, names)] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    failures = 0
    for path in pages:
        start, blocks = time.perf_counter(), len(BLOCK.findall(path.read_text("utf-8")))
        passed = run(path)
        failures += not passed
        verdict, seconds = "ok" if passed else "FAILED", time.perf_counter() - start
        print(f"{path.name:20}{blocks:3} blocks {seconds:5.1f} s  {verdict}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
