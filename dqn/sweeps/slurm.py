"""Inside a Slurm job: makes its tasks the ranks of one run, and has it requeued when Slurm stops it."""

import os
import re
import signal
import subprocess
import sys
import time

from dqn.errors import Interrupted, UserError
from dqn.training.signals import REQUEUE_SIGNAL, stop_signals

SECOND_SIGNAL_SECONDS = 3  # how long to wait for submitit's signal, when Slurm cannot be asked


def is_first_task() -> bool:
    return not _has_several_tasks() or os.environ["SLURM_PROCID"] == "0"


def export_ranks(ranks: int) -> None:
    """Sets the variables that torchrun would. A job of one task starts its own ranks."""
    if not _has_several_tasks():
        return
    if ranks == 1:
        raise UserError(f"ranks: the job has {os.environ['SLURM_NTASKS']} tasks. Set ranks to that number.")
    from submitit.helpers import TorchDistributedEnvironment

    TorchDistributedEnvironment().export(set_cuda_visible_devices=False, overwrite=True)


def requeue_if_due(stop: KeyboardInterrupt) -> None:
    """Call it once the run is saved. It ends a Slurm job's process, and elsewhere may return."""
    if not isinstance(stop, Interrupted) or REQUEUE_SIGNAL is None or REQUEUE_SIGNAL not in stop_signals():
        return
    print(stop, flush=True)
    was_asked = stop.signal_number == REQUEUE_SIGNAL
    if not (record := _job_record()):
        if was_asked:
            signal.raise_signal(REQUEUE_SIGNAL)
        elif stop.signal_number == signal.SIGTERM:
            time.sleep(SECOND_SIGNAL_SECONDS)
        return
    # Pre-emption and `scancel` both send SIGTERM. After pre-emption, submitit's signal may be minutes away.
    is_running, is_preempted = "JobState=RUNNING" in record, bool(re.search(r"PreemptTime=(?!None)", record))
    if (is_running or is_preempted) if was_asked else (is_running and is_preempted):
        signal.raise_signal(REQUEUE_SIGNAL)
    sys.exit(128 + stop.signal_number)


def _has_several_tasks() -> bool:
    return os.environ.get("SUBMITIT_EXECUTOR") == "slurm" and int(os.environ.get("SLURM_NTASKS", 1)) > 1


def _job_record() -> str:
    """What Slurm knows of this job, or nothing if this is no Slurm job or Slurm does not answer."""
    if os.environ.get("SUBMITIT_EXECUTOR") != "slurm":
        return ""
    from submitit import JobEnvironment

    try:
        command = ["scontrol", "show", "job", JobEnvironment().job_id]
        return subprocess.check_output(command, text=True, errors="replace", timeout=10)
    except (OSError, subprocess.SubprocessError):
        return ""
