"""Runs geoscale or its tests from a checkout, with nothing but Python 3.11+ and pip installed.

    python3 run.py test [PYTEST ARGUMENTS]
    python3 run.py [GEOSCALE ARGUMENTS]

The first call makes `.venv` beside this file and installs the package into it. The tests run
in two processes of one thread each; `-n 0` runs them in one.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
#: conftest.py says which tests go together, and in what order.
SHARING = ["-n", "2", "--dist", "loadgroup", "--no-loadscope-reorder"]
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("MKL", "NUMBA", "OMP", "OPENBLAS")}


def install(requirement: str, label: str) -> None:
    """Install once for each state of pyproject.toml."""
    stamp, project = ENVIRONMENT / f"installed-{label}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"installing into {ENVIRONMENT} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT)
    pip = [sys.executable, "-m", "pip", "--python", PYTHON, "--disable-pip-version-check"]
    if subprocess.call([*pip, "install", "-q", "-e", requirement], cwd=ROOT, stdout=sys.stderr):
        sys.exit("the installation failed")
    stamp.write_bytes(project)


if __name__ == "__main__":
    if sys.argv[1:2] == ["test"]:
        install(".[test]", "test")
        pytest = [PYTHON, "-m", "pytest", *SHARING, *sys.argv[2:]]
        sys.exit(subprocess.call(pytest, cwd=ROOT, env=ONE_THREAD | os.environ))
    install(".", "core")
    sys.exit(subprocess.call([PYTHON, "-m", "geoscale", *sys.argv[1:]]))
