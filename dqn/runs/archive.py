"""Stores a tree of arrays and JSON values as one checksummed safetensors file. Nothing is pickled.

Arrays become tensors named by their path in the tree. The metadata holds `format`, `sha256`, and `tree`:
the JSON of everything else. Sealed bytes go beside the file, named by their own SHA-256.
"""

import hashlib
import json
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from dqn.errors import UserError
from dqn.experience import Sealed, State
from dqn.runs.files import FORMAT, check_format, damaged, write_atomically

SEALED_SUFFIX = ".block"


def write_archive(path: Path, state: State) -> set[Path]:
    """Returns the files that the archive consists of."""
    arrays: dict[str, np.ndarray] = {}
    files = {path}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: encode(item, f"{name}/{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [encode(item, f"{name}/{index}") for index, item in enumerate(value)]
        if isinstance(value, Sealed):
            value.digest = value.digest or hashlib.sha256(value.data).hexdigest()
            files.add(file := path.with_name(value.digest + SEALED_SUFFIX))
            if not file.exists():
                write_atomically(file, value.data)
            return {"$sealed": value.digest}
        if isinstance(value, torch.Tensor):
            return {"$tensor": encode(value.numpy(force=True), name)["$array"]}
        if isinstance(value, np.ndarray):
            arrays[name[1:]] = np.asarray(value, order="C")
            return {"$array": name[1:]}
        return value

    tree = json.dumps(encode(state, ""))
    metadata = {"format": str(FORMAT), "tree": tree, "sha256": _checksum(tree, arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))
    return files


def read_archive(path: Path) -> State:
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            version = metadata.get("format", "")
            check_format(path, int(version) if version.isdecimal() else None)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise damaged(path, error) from None
    if _checksum(metadata.get("tree", ""), arrays) != metadata.get("sha256"):
        raise damaged(path, "its checksum does not match")

    read_sealed = cache(partial(_read_sealed, path))  # a tree may hold the same bytes many times

    def decode(node: dict[str, Any]) -> Any:
        if "$array" in node:
            return arrays[node["$array"]]
        if "$tensor" in node:
            return torch.from_numpy(arrays[node["$tensor"]])
        return read_sealed(node["$sealed"]) if "$sealed" in node else node

    return json.loads(metadata["tree"], object_hook=decode)


def _read_sealed(archive: Path, digest: str) -> Sealed:
    path = archive.with_name(digest + SEALED_SUFFIX)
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
