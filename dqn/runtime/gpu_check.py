"""Tells the user when an NVIDIA GPU is present but PyTorch cannot use it."""

import os
import platform
import re
import shutil
import sys

import torch

from dqn.runtime.programs import program
from dqn.runtime.torch_builds import (
    OLDEST_DRIVER,
    TORCH_INDEX,
    Card,
    ask_nvidia_smi,
    choose_build,
    has_code_for,
    listed_cards,
    version_of,
)


def usable_gpus() -> list[int]:
    """The indices of the CUDA devices that this PyTorch has code for. The others fail at their first use."""
    indices = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    return [index for index in indices if not torch.version.cuda or _runs_on(index)]  # ROCm lists no `sm_`.


def gpu_problem() -> str | None:
    """Why a GPU that `nvidia-smi` lists cannot be used, and the cure. None if there is no such GPU."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    unusable = sorted(set(range(torch.cuda.device_count())) - set(usable_gpus()))
    if torch.cuda.is_available() and not unusable:
        return None
    if not (cards := listed_cards(ask_nvidia_smi())):
        return None
    name, cuda = cards[0].name, torch.version.cuda
    if torch.cuda.is_available():
        name, cause = torch.cuda.get_device_name(unusable[0]), "has no code for it"
    elif not cuda:
        cause = "was built without CUDA"
    elif cards[0].driver < (oldest := OLDEST_DRIVER.get(cuda.partition(".")[0], 0)):
        cause = f"needs NVIDIA's driver {oldest} or later, and this one is {cards[0].driver}"
    else:
        cure = "Check CUDA_VISIBLE_DEVICES, and restart the machine if its driver was just updated."
        return f"The {name} cannot be used: CUDA does not start. {cure}"
    return f"The {name} cannot be used: PyTorch {torch.__version__} {cause}. {_cure(cards)}"


def _runs_on(index: int) -> bool:
    major, minor = torch.cuda.get_device_capability(index)
    names = " ".join(torch.cuda.get_arch_list())
    compiled, portable = (list(map(int, re.findall(rf"{kind}_(\d+)", names))) for kind in ("sm", "compute"))
    capability = 10 * major + minor
    return has_code_for(capability, compiled) or any(built <= capability for built in portable)


def _cure(cards: list[Card]) -> str:
    host, newest_driver = (platform.system(), platform.machine()), max(OLDEST_DRIVER.values())
    build = choose_build(*host, cards)
    if build == "cpu":
        updated = [card._replace(driver=sys.maxsize) for card in cards]
        if cards[0].driver < min(OLDEST_DRIVER.values()) or choose_build(*host, updated) != "cpu":
            return f"Update the driver to {newest_driver} or later, if NVIDIA offers that for this card."
        return "No published build of a recent PyTorch supports it."
    if build == f"cu{torch.version.cuda}".replace(".", "") and usable_gpus():
        return "No build serves all of this machine's cards. Leave it out of CUDA_VISIBLE_DEVICES."
    install = f"install torch=={version_of(build)} --extra-index-url {TORCH_INDEX}/{build}"
    return f"Install a build that fits:\n  {program('pip', 'pip')} {install}"
