"""The choice of a PyTorch build, and what the bootstrap asks of pip. docs/installation.md has the sources."""

import os
import re
import subprocess
from types import SimpleNamespace

import pytest
import torch

from dqn.runtime.torch_builds import ARCHITECTURES, TESTED_TORCH, Card, ask_nvidia_smi, listed_cards
from scripts import bootstrap

LINUX, ARM, WINDOWS, MAC = (
    ("Linux", "x86_64"),
    ("Linux", "aarch64"),
    ("Windows", "AMD64"),
    ("Darwin", "arm64"),
)
V100 = "Tesla V100-SXM2-32GB, 580.65.06, 7.0\n"


@pytest.mark.parametrize(
    ("host", "cards", "build"),
    [
        (LINUX, "", "cpu"),
        (LINUX, "No devices were found", "cpu"),
        (LINUX, "NVIDIA H100 80GB HBM3, 580.65.06, 9.0", "cu132"),
        (LINUX, "NVIDIA H100 80GB HBM3, 575.57.08, 9.0", "cu126"),
        (LINUX, "NVIDIA GeForce RTX 4090, 595.45.04, 8.9", "cu132"),
        (LINUX, "NVIDIA A100-SXM4-40GB, 525.60.13, 8.0", "cu126"),
        (LINUX, "NVIDIA A100-SXM4-40GB, 520.61.05, 8.0", "cpu"),
        (LINUX, "Tesla T4, 580.65.06, 7.5", "cu132"),
        (LINUX, "Tesla T4, 470.256.02", "cpu"),
        (LINUX, V100, "cu126"),
        (LINUX, "Tesla P100-PCIE-16GB, 560.35.03, 6.0", "cu126"),
        (LINUX, "NVIDIA GeForce GTX 1080 Ti, 580.65.06, 6.1", "cu126"),
        (LINUX, "NVIDIA GeForce GTX 970, 535.54.03, 5.2", "cu126"),
        (LINUX, "Tesla K80, 470.256.02", "cpu"),
        (LINUX, "NVIDIA GeForce RTX 5090, 580.65.06, 12.0", "cu132"),
        (LINUX, "NVIDIA GeForce RTX 5090, 570.124.06, 12.0", "cu129"),
        (LINUX, "NVIDIA B200, 570.124.06, 10.0", "cu129"),
        (LINUX, "NVIDIA B300, 580.65.06, 10.3", "cu132"),
        (LINUX, "RTX 3090, 580.65.06, 8.6\nGTX 1060, 580.65.06, 6.1", "cu126"),
        (LINUX, "GTX 1060, 580.65.06, 6.1\nGTX 1060, 580.65.06, 6.1\nRTX 5090, 580.65.06, 12.0", "cu132"),
        (LINUX, "RTX 3090, 570.124.06, 8.6\nRTX 5090, 570.124.06, 12.0", "cu129"),
        (WINDOWS, "", "cpu"),
        (WINDOWS, "NVIDIA GeForce RTX 3060 Laptop GPU, 581.57, 8.6\r\n", "cu132"),
        (WINDOWS, "NVIDIA GeForce RTX 3060 Laptop GPU, 566.36, 8.6\r\n", "cu126"),
        (WINDOWS, "NVIDIA GeForce GTX 1050, 581.57, 6.1\r\n", "cu126"),
        (WINDOWS, "NVIDIA GeForce RTX 5070, 576.02, 12.0\r\n", "cpu"),
        (ARM, "", "cpu"),
        (ARM, "NVIDIA GH200 480GB, 550.54.15, 9.0", "cu126"),
        (ARM, "NVIDIA GB10, 580.95.05, 12.1", "cu132"),
        (ARM, "NVIDIA T4G, 580.65.06, 7.5", "cpu"),
        (ARM, "Orin (nvgpu), 540.4.0, 8.7", "cpu"),
        (ARM, "Orin (nvgpu), 540.4.0, [N/A]", "cpu"),
        (MAC, "", "cpu"),
    ],
)
def test_the_build_fits_the_driver_and_the_cards(host, cards, build):
    assert bootstrap.wanted_build("auto", *host, cards) == build


@pytest.mark.skipif(not torch.__version__.startswith(TESTED_TORCH), reason="the table is of one release")
@pytest.mark.parametrize("host", ARCHITECTURES)
def test_the_architectures_are_those_that_pytorch_lists(host):
    for build, architectures in ARCHITECTURES[host].items():
        if build != "cu129":  # Only PyTorch 2.13 lists it.
            theirs = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build[2:4]}.{build[4:]}"]
            assert set(architectures) == theirs[host[1].replace("AMD64", "x86_64")]


@pytest.mark.parametrize(
    ("asked", "cards", "present", "build"),
    [
        ("cpu", V100, "cu126", "cpu"),
        ("cuda", V100, "cpu", "cu126"),
        ("cuda", "", "", "cu132"),
        ("cuda", "", "cu126", "cu126"),
        ("cu126", "", "cpu", "cu126"),
    ],
)
@pytest.mark.parametrize("host", [LINUX, WINDOWS])
def test_the_user_may_choose(host, asked, cards, present, build):
    assert bootstrap.wanted_build(asked, *host, cards, present) == build


@pytest.mark.parametrize(
    ("asked", "host", "message"),
    [
        ("gpu", LINUX, "one of auto, cpu, cuda, cu132, cu130, cu126, cu129."),
        ("cu129", WINDOWS, "one of auto, cpu, cuda, cu132, cu130, cu126."),
        ("cuda", MAC, "one of auto, cpu."),
        ("auto", ("Darwin", "x86_64"), "no builds for Intel Macs"),
    ],
)
def test_a_build_that_does_not_exist_is_refused(asked, host, message):
    with pytest.raises(SystemExit, match=re.escape(message)):
        bootstrap.wanted_build(asked, *host, "")


def test_a_driver_that_knows_no_compute_capability_still_lists_its_card(tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text('#!/bin/sh\ncase "$1" in *compute_cap) exit 2;; esac\necho "Tesla K80, 470.256.02"')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert listed_cards(ask_nvidia_smi()) == [Card("Tesla K80", 470, 0)]


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts the bootstrap on a made-up machine without a mirror, and returns what pip was to do."""
    packages = tmp_path / "lib/python3/site-packages"
    packages.mkdir(parents=True)
    monkeypatch.setattr(bootstrap, "VENV", tmp_path)
    monkeypatch.setattr(bootstrap.venv, "create", lambda *_, **__: None)

    def run(host=LINUX, cards="", asked="", is_online=True):
        done = []

        def pip(command, check=False, **_):
            works = is_online if "--extra-index-url" in command else check
            if works:
                assert command[3] == "uninstall" or "--prefer-binary" in command
                done.append(" ".join(command[6:]).replace(str(bootstrap.ROOT), "."))
            return subprocess.CompletedProcess(command, 0 if works else 1)

        monkeypatch.setattr(bootstrap, "subprocess", SimpleNamespace(run=pip))
        system, machine = host
        monkeypatch.setattr(
            bootstrap, "platform", SimpleNamespace(system=lambda: system, machine=lambda: machine)
        )
        monkeypatch.setattr(bootstrap.builds, "ask_nvidia_smi", lambda: cards)
        monkeypatch.setenv("DQN_TORCH", asked)
        bootstrap.install("")
        return done

    run.packages = packages
    return run


def from_pytorch(build):
    release = {"cpu": "2.16.0", "cu132": "2.16.0", "cu126": "2.14.1"}[build]
    return f"torch=={release}+{build} --extra-index-url https://download.pytorch.org/whl/{build}"


@pytest.mark.parametrize(
    ("host", "cards", "requirement"),
    [
        (LINUX, "", from_pytorch("cpu")),
        (LINUX, V100, from_pytorch("cu126")),
        (LINUX, "NVIDIA L4, 580.65.06, 8.9", "torch===2.16.0"),
        (WINDOWS, "NVIDIA L4, 581.57, 8.9", from_pytorch("cu132")),
        (WINDOWS, "", "torch===2.16.0"),
        (MAC, "", "torch===2.16.0"),
    ],
)
def test_every_platform_gets_the_tested_version_once(start, host, cards, requirement):
    assert start(host, cards) == [requirement, "--editable ."]
    assert start(host, cards) == []


def test_behind_a_mirror_of_pypi_alone_a_cpu_gets_pypis_build(start):
    assert start(is_online=False) == ["torch===2.16.0", "--editable ."]


def test_an_environment_of_another_python_is_not_mixed_with_this_one(start, tmp_path):
    (tmp_path / "pyvenv.cfg").write_text("home = /usr/bin\nversion = 3.11.7\n")
    with pytest.raises(SystemExit, match=r"is for Python 3\.11\. Delete"):
        start()


def test_a_later_choice_takes_effect_and_stays(start):
    start()
    assert start(cards=V100) == []
    assert start(cards=V100, asked="auto") == [from_pytorch("cu126"), "--editable ."]
    assert start() == start(asked="cuda") == []
    for name in ("torch-2.14.1+cu126", "nvidia_cudnn_cu12-9.10.2.21", "nvidia_ml_py-13.0"):
        (start.packages / f"{name}.dist-info").mkdir()
    assert start(asked="cu132") == ["nvidia_cudnn_cu12", "torch===2.16.0", "--editable ."]


def test_on_windows_ctrl_c_leaves_the_run_time_to_save(monkeypatch):
    def wait():
        bootstrap.signal.raise_signal(bootstrap.signal.SIGINT)
        return 130

    monkeypatch.setattr(bootstrap, "install", lambda extras: None)
    monkeypatch.setattr(bootstrap, "os", SimpleNamespace(name="nt"))
    monkeypatch.setattr(subprocess, "Popen", lambda command: SimpleNamespace(wait=wait))
    usual = bootstrap.signal.signal(bootstrap.signal.SIGINT, lambda *_: pytest.fail("It stopped waiting."))
    try:
        with pytest.raises(SystemExit, match="130"):
            bootstrap.main(["train.py"])
    finally:
        bootstrap.signal.signal(bootstrap.signal.SIGINT, usual)
