"""What we say of a GPU that PyTorch cannot use, on made-up machines."""

import pytest
import torch

from dqn.runtime import gpu_check
from dqn.runtime.gpu_check import gpu_problem, usable_gpus

ARCH_LISTS = {
    None: "",
    "12.6": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90",
    "13.2": "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120",
}
CAPABILITIES = {"K80": (3, 7), "GTX 1080": (6, 1), "V100": (7, 0), "L4": (8, 9), "RTX 5090": (12, 0)}
CAPABILITIES["Later"] = (13, 0)


@pytest.fixture
def machine(monkeypatch):
    def make(cuda, driver, *cards, system="Linux", starts=True):
        starts = starts and bool(cuda) and driver >= {"12.6": 525, "13.2": 580}[cuda]
        rows = "".join("{}, {}.10, {}.{}\n".format(card, driver, *CAPABILITIES[card]) for card in cards)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(gpu_check.shutil, "which", lambda name, **_: name)
        monkeypatch.setattr(gpu_check, "ask_nvidia_smi", lambda: rows)
        monkeypatch.setattr(gpu_check.platform, "system", lambda: system)
        monkeypatch.setattr(gpu_check.platform, "machine", lambda: "x86_64" if system == "Linux" else "AMD64")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards) if cuda else 0)
        monkeypatch.setattr(torch.cuda, "get_arch_list", ARCH_LISTS[cuda].split)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: cards[index])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: CAPABILITIES[cards[index]])

    return make


def install(build):
    release = {"cu132": "2.16.0", "cu126": "2.14.1", "cu129": "2.13.0"}[build]
    return f"pip install torch=={release}+{build} --extra-index-url https://download.pytorch.org/whl/{build}"


@pytest.mark.parametrize(
    ("cuda", "driver", "cards", "usable", "words"),
    [
        (None, 580, ["L4"], [], ["The L4", "without CUDA", install("cu132")]),
        ("13.2", 550, ["L4"], [], ["driver 580 or later, and this one is 550", install("cu126")]),
        ("13.2", 470, ["L4"], [], ["this one is 470", "Update the driver to 580"]),
        ("13.2", 580, ["V100"], [], ["The V100", "no code for it", install("cu126")]),
        ("12.6", 570, ["RTX 5090"], [], ["no code for it", install("cu129")]),
        ("12.6", 525, ["K80"], [], ["No published build"]),
        ("13.2", 580, ["L4", "GTX 1080"], [0], ["The GTX 1080", install("cu126")]),
        ("13.2", 580, ["GTX 1080", "RTX 5090"], [1], ["The GTX 1080", "CUDA_VISIBLE_DEVICES"]),
    ],
)
def test_the_cause_and_the_cure_are_said(machine, cuda, driver, cards, usable, words):
    machine(cuda, driver, *cards)
    assert [word for word in words if word not in gpu_problem()] == []
    assert usable_gpus() == usable


def test_blackwell_on_windows_needs_a_newer_driver(machine):
    machine(None, 576, "RTX 5090", system="Windows")
    assert "Update the driver to 580" in gpu_problem()


def test_a_fitting_build_that_does_not_start_is_not_replaced(machine):
    machine("13.2", 580, "L4", starts=False)
    assert "CUDA does not start" in gpu_problem()


@pytest.mark.parametrize(("cuda", "cards"), [("13.2", ["L4", "Later"]), ("12.6", ["GTX 1080"]), (None, [])])
def test_nothing_is_said_when_every_card_works(machine, cuda, cards):
    machine(cuda, 580, *cards)
    assert (gpu_problem(), usable_gpus()) == (None, list(range(len(cards))))


def test_nothing_is_said_of_a_card_that_the_user_hid(machine, monkeypatch):
    machine(None, 580, "L4")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_problem() is None


def test_without_nvidia_smi_cuda_is_not_touched(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delattr(torch.cuda, "device_count")
    monkeypatch.delattr(torch.cuda, "is_available")
    assert gpu_problem() is None
