"""Which build of PyTorch fits a machine's NVIDIA cards. docs/installation.md gives the tables' sources.

The bootstrap runs this file before anything is installed, so it imports only the standard library.
"""

import re
import shutil
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

TESTED_TORCH = "2.16.0"
OLDER_TORCH = {"cu130": "2.14.1", "cu126": "2.14.1", "cu129": "2.13.0"}  # releases known to have these builds
TORCH_INDEX = "https://download.pytorch.org/whl"

# The architectures that each build has code for, as compute capabilities times ten. Earlier builds win ties.
_FROM_TURING, _TO_HOPPER = (75, 80, 86, 90, 100, 120), (50, 60, 70, 75, 80, 86, 90)
_ON_ARM = (80, 90, 100, 110, 120)
ARCHITECTURES = {
    ("Linux", "x86_64"): {
        "cu132": _FROM_TURING,
        "cu130": _FROM_TURING,
        "cu126": _TO_HOPPER,
        "cu129": _FROM_TURING,
    },
    ("Linux", "aarch64"): {
        "cu132": _ON_ARM,
        "cu130": _ON_ARM,
        "cu126": (80, 90),
        "cu129": (80, 90, 100, 120),
    },
    ("Windows", "AMD64"): {"cu132": _FROM_TURING, "cu130": _FROM_TURING, "cu126": _TO_HOPPER},
}
OLDEST_DRIVER = {"12": 525, "13": 580}  # for each major version of CUDA
JETSONS = (53, 62, 72, 87)  # they run only code that was compiled for them


class Card(NamedTuple):
    """An NVIDIA GPU, its driver's major version, and its compute capability times ten (0 if unknown)."""

    name: str
    driver: int
    capability: int


def version_of(build: str) -> str:
    """The release to install, such as "2.16.0+cpu"."""
    return f"{OLDER_TORCH.get(build, TESTED_TORCH)}+{build}"


def ask_nvidia_smi() -> str:
    """Its table of cards, which is empty if there are none."""
    if program := shutil.which("nvidia-smi"):
        for fields in ("name,driver_version,compute_cap", "name,driver_version"):  # Old drivers know fewer.
            command = [program, f"--query-gpu={fields}", "--format=csv,noheader"]
            try:
                return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=30)
            except (OSError, subprocess.SubprocessError):
                continue
    return ""


def listed_cards(smi_output: str) -> list[Card]:
    rows = re.findall(r"^(.+?), (\d+)\.[\d.]+(?:, (\d+)\.(\d))?", smi_output, re.MULTILINE)
    return [Card(name, int(driver), int(major + minor or 0)) for name, driver, major, minor in rows]


def has_code_for(capability: int, architectures: Iterable[int]) -> bool:
    """Compiled code also runs on the later cards of its generation."""
    if capability in JETSONS:
        return capability in architectures
    return any(built // 10 == capability // 10 and built <= capability for built in architectures)


def choose_build(system: str, machine: str, cards: list[Card]) -> str:
    """The build that runs on the newest card and on most of the others, such as "cu132", or else "cpu".

    `system` and `machine` are as the `platform` module names them.
    """
    builds = ARCHITECTURES.get((system, machine), {})
    newest_first = sorted(cards, key=lambda card: -card.capability)

    def cards_served(build: str) -> list[bool]:
        return [
            build in builds
            and card.driver >= OLDEST_DRIVER[build[2:4]]
            and has_code_for(card.capability, builds[build])
            for card in newest_first
        ]

    return max(["cpu", *builds], key=cards_served)
