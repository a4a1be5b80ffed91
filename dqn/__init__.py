"""Deep Q-learning in PyTorch. `dqn.train(...)` runs an experiment and `dqn.load(run)` returns its policy."""

# ruff: noqa: E402
import os
import sys

# `python -m dqn` puts the working folder first on the path. It may be a stranger's run, whose files would
# stand in for libraries, so it goes before any is imported. The `dqn` command never has it there.
_is_main = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)] in ("dqn", "-mdqn")
if _is_main and not sys.flags.safe_path and __path__[0] != f"{sys.path[0]}{os.sep}dqn":
    del sys.path[0]

from importlib import import_module
from typing import TYPE_CHECKING

from dqn.envs.own import register as _register_environments

_HOMES = {
    "analysis.report": ["report"],
    "api.saved": ["collect", "evaluate", "export", "load", "play", "video"],
    "api.train": ["resume", "train"],
    "models.policy": ["Policy"],
    "runs.folder": ["Run"],
    "sweeps.sweep": ["sweep"],
    "training.progress": ["Progress"],
}
__all__ = [
    "Policy",
    "Progress",
    "Run",
    "collect",
    "evaluate",
    "export",
    "load",
    "play",
    "report",
    "resume",
    "sweep",
    "train",
    "video",
]

if TYPE_CHECKING:
    from dqn.analysis.report import report
    from dqn.api.saved import collect, evaluate, export, load, play, video
    from dqn.api.train import resume, train
    from dqn.models.policy import Policy
    from dqn.runs.folder import Run
    from dqn.sweeps.sweep import sweep
    from dqn.training.progress import Progress
else:  # A type checker that saw this would accept any misspelled name.

    def __getattr__(name: str) -> object:
        # Imported on first use, so that commands that need no PyTorch start at once.
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"dqn.{home}"), name)
        raise AttributeError(f"module 'dqn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


_register_environments()
