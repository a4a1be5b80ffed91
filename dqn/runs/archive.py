"""Stores a state as one checksummed safetensors file. Nothing is pickled.

Arrays become tensors named by their path in the tree. The metadata holds `format`, `sha256`, and `tree`:
the JSON of everything else. Sealed bytes go beside the file, named by their own SHA-256.
"""

import hashlib
import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from dqn.errors import UserError
from dqn.experience import Sealed, State
from dqn.runs.encoding import Encoder, decode
from dqn.runs.files import FORMAT, check_format, damaged, write_atomically
from dqn.runs.migrations import upgrade_model

SEALED_SUFFIX = ".block"


def write_archive(path: Path, state: State, prefix: str = "") -> set[Path]:
    """Returns the files that the archive consists of. The names of its sealed ones begin with `prefix`."""
    files = {path}

    def seal(sealed: Sealed) -> str:
        sealed.digest = sealed.digest or hashlib.sha256(sealed.data).hexdigest()
        files.add(file := path.with_name(prefix + sealed.digest + SEALED_SUFFIX))
        if not file.exists():
            write_atomically(file, sealed.data)
        return sealed.digest

    encoder = Encoder(seal)
    tree = encoder.text(state)
    metadata = {"format": str(FORMAT), "tree": tree, "sha256": _checksum(tree, encoder.arrays)}
    write_atomically(path, safetensors.numpy.save(encoder.arrays, metadata))
    return files


def read_archive(
    path: Path, upgrade: Callable[[State, int], State] = upgrade_model, prefix: str = ""
) -> State:
    """The state in the present format. It is taken for a model, unless another `upgrade` is given."""
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            mark = metadata.get("format", "")
            version = check_format(path, int(mark) if mark.isdecimal() else None)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(metadata.get("tree", ""), arrays) != metadata.get("sha256"):
            raise damaged(path, "its checksum does not match")
        # A tree may hold the same sealed bytes many times.
        state = decode(metadata["tree"], arrays, cache(partial(_read_sealed, path, prefix)))
    except (
        safetensors.SafetensorError,
        TypeError,
        ValueError,
        LookupError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise damaged(path, error) from None
    if not isinstance(state, dict):
        raise damaged(path, "it holds no keys")
    return upgrade(state, version)


def _read_sealed(archive: Path, prefix: str, digest: str) -> Sealed:
    path = archive.with_name(prefix + digest + SEALED_SUFFIX)
    if not path.is_file():
        raise damaged(path, "it is missing")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != digest:
        raise damaged(path, "its checksum does not match")
    return Sealed(data, digest)


def _checksum(tree: str, arrays: dict[str, np.ndarray]) -> str:
    checksum = hashlib.sha256(tree.encode())
    for name, array in sorted(arrays.items()):
        checksum.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        checksum.update(array.reshape(-1).data)
    return checksum.hexdigest()
