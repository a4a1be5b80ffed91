"""Names this Python's programs for the user."""

import shlex
import shutil
import sys
from pathlib import Path


def program(script: str, module: str) -> str:
    """How the user can start one of this Python's programs, even if its environment is not activated."""
    beside = shutil.which(script, path=Path(sys.executable).parent)
    if beside is None:
        return f"{shlex.quote(sys.executable)} -m {module}"
    return script if shutil.which(script) == beside else shlex.quote(beside)
