"""Install the project into .venv if need be, then run Python there with the given arguments.

    python scripts/bootstrap.py train.py env=breakout
    python scripts/bootstrap.py --dev -m pytest

`--dev` adds the test and lint tools. The first installation takes the build of PyTorch that fits the
machine. DQN_TORCH chooses one, then or later: auto, cpu, cuda, or a build's name such as cu126.
"""

from __future__ import annotations  # so that an old Python gets as far as the message about its version

import hashlib
import os
import platform
import re
import runpy
import signal
import subprocess
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
PIP_INSTALL = [PYTHON, "-m", "pip", "install", "--quiet", "--prefer-binary"]
ON_PYPI = {"Linux": "cu132", "Windows": "cpu", "Darwin": "cpu"}  # the build that has no suffix there

if not (3, 12) <= sys.version_info[:2] <= (3, 14):
    sys.exit(
        f"This is Python {platform.python_version()}. dqn needs 3.12 to 3.14, the newest for which Atari's "
        "emulator is built. Run this again with python3.14, or on Windows with py -3.14."
    )
# An import would load the package `dqn`, whose dependencies may not be there yet.
builds = SimpleNamespace(**runpy.run_path(str(ROOT / "dqn/runtime/torch_builds.py")))


def wanted_build(asked: str, system: str, machine: str, smi_output: str, present: str = "cpu") -> str:
    """The build for a value of DQN_TORCH, on a machine that has the build `present` so far."""
    if (system, machine) == ("Darwin", "x86_64"):
        sys.exit("PyTorch has no builds for Intel Macs. On Apple silicon, use a Python for arm64.")
    offered = list(builds.ARCHITECTURES.get((system, machine), ()))
    valid = ["auto", "cpu", *(["cuda", *offered] if offered else [])]
    if asked not in valid:
        sys.exit(f"DQN_TORCH={asked}: on this platform it should be one of {', '.join(valid)}.")
    if asked not in ("auto", "cuda"):
        return asked
    fitting = builds.choose_build(system, machine, builds.listed_cards(smi_output))
    if asked == "cuda" and fitting == "cpu":  # The GPU is elsewhere, as when an image is built.
        return present if present in offered else offered[0]
    return fitting


def installed(pattern: str) -> dict[str, str]:
    """The versions of the packages in .venv whose names match."""
    folders = [
        *VENV.glob(f"lib/*/site-packages/{pattern}-*.dist-info"),
        *VENV.glob(f"Lib/site-packages/{pattern}-*.dist-info"),
    ]
    return dict(folder.stem.split("-", 1) for folder in folders)


def python_of_venv() -> str | None:
    """Such as "3.14"."""
    settings = VENV / "pyvenv.cfg"
    found = settings.exists() and re.search(r"^version = (\d+\.\d+)", settings.read_text(), re.MULTILINE)
    return found[1] if found else None


def install_torch(build: str) -> None:
    is_on_pypi = build == ON_PYPI.get(platform.system())
    version = builds.TESTED_TORCH if is_on_pypi else builds.version_of(build)
    if installed("torch").get("torch") == version:
        return
    print(f"Installing PyTorch {version.partition('+')[0]} ({build}).", flush=True)
    if libraries := installed("nvidia_*_cu1?"):  # Those of CUDA 12 and 13 overwrite each other's files.
        subprocess.run([PYTHON, "-m", "pip", "uninstall", "--quiet", "--yes", *libraries], check=True)
    if is_on_pypi:  # With ==, any other build of this version would do.
        subprocess.run([*PIP_INSTALL, f"torch==={version}"], check=True)
        return
    command = [*PIP_INSTALL, f"torch=={version}"]
    # A mirror may hold it, so ask that first.
    if not subprocess.run(command, capture_output=True).returncode:
        return
    command += ["--extra-index-url", f"{builds.TORCH_INDEX}/{build}"]
    if subprocess.run(command, check=build != "cpu").returncode:
        print("PyTorch's own index gave no build. Taking PyPI's, which is larger and runs on a CPU too.")
        install_torch(ON_PYPI[platform.system()])


def install(extras: str) -> None:
    """Does only what is missing. A stamp in .venv marks each step that has succeeded."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    project_stamp, torch_stamp = VENV / f"installed-{digest[:16]}", VENV / f"torch-{builds.TESTED_TORCH}"
    build = present = torch_stamp.read_text() if torch_stamp.exists() else ""
    # Unasked, the build stays: a cluster's login node shares this folder with nodes that have GPUs.
    if (asked := os.environ.get("DQN_TORCH")) or not present:
        host = platform.system(), platform.machine()
        build = wanted_build(asked or "auto", *host, builds.ask_nvidia_smi(), present)
    if build == present and project_stamp.exists():
        return
    print(f"Installing into {VENV}. This happens once, and takes a minute or two.", flush=True)
    if (made_by := python_of_venv()) and made_by != "{}.{}".format(*sys.version_info):
        sys.exit(f"{VENV} is for Python {made_by}. Delete that folder, and run this command again.")
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    project_stamp.unlink(missing_ok=True)
    if build != present:
        torch_stamp.unlink(missing_ok=True)
        install_torch(build)
        torch_stamp.write_text(build)
    subprocess.run([*PIP_INSTALL, "--editable", f"{ROOT}{extras}"], check=True)
    project_stamp.touch()


def main(arguments: list[str]) -> None:
    extras = "[dev]" if arguments[:1] == ["--dev"] else ""
    arguments = arguments[1:] if extras else arguments
    try:
        install(extras)
    except subprocess.CalledProcessError:
        sys.exit("The installation failed, for the reason above. Run this command again to retry.")
    if not arguments:
        return
    if os.name == "nt":
        child = subprocess.Popen([PYTHON, *arguments])
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the run too, which needs time to save.
        sys.exit(child.wait())
    os.execv(PYTHON, [PYTHON, *arguments])  # so that signals reach the run itself


if __name__ == "__main__":
    main(sys.argv[1:])
