"""Torch files: read without running their code, written atomically, and sharing large frozen weights."""

import hashlib
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from har.errors import HarError
from har.files import atomic, digest
from har.models.network import Network

PREFIX = "network."  # As in a Lightning checkpoint, so that the best and last epochs of a run load the same way.
STATES = ("state_dict", "current_model_state")  # Lightning adds the second when the first holds averaged weights.
# LARa's 1.5 GB, written for every epoch and every fold, would take longer than a head takes to train and fill the disk.
MOST_FROZEN_BYTES = 100e6
SHARED = "weights"

_digests: WeakKeyDictionary[nn.Module, str] = WeakKeyDictionary()


def read_tensors(path: Path) -> dict[str, Any]:
    """A torch file's dictionary, refusing anything but tensors and plain data."""
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipped)
    except pickle.UnpicklingError:
        raise HarError(
            f"{path} is refused: it is not a checkpoint, or it holds pickled code besides weights. "
            "Nothing in it was run."
        ) from None
    except Exception as error:  # A damaged pickle can fail in almost any way.
        raise HarError(f"{path} is cut short or is not a checkpoint ({type(error).__name__}).") from None
    if not isinstance(content, dict) or not isinstance(content.get("state_dict"), Mapping):
        raise HarError(f"{path} is not a checkpoint: it has no `state_dict`.")
    return _with_shared(content, path) if "shared" in content else content


def write_tensors(content: Mapping[str, Any], path: Path) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:  # Torch's writer hides a full disk behind an error of its own.
            raise error.__context__ or error from None


def fixed_digest(encoder: nn.Module) -> str:
    """A fingerprint of the weights of an encoder that does not learn. It is computed once."""
    if encoder not in _digests:
        hashed = hashlib.sha256()
        for name, tensor in encoder.state_dict().items():
            hashed.update(name.encode())
            hashed.update(tensor.detach().cpu().contiguous().numpy().data)
        _digests[encoder] = hashed.hexdigest()[:20]
    return _digests[encoder]


def without_shared(content: Mapping[str, Any], network: Network, folder: Path) -> Mapping[str, Any]:
    """A checkpoint's content, with any large frozen weights moved to one file under `folder` that it names."""
    encoders = {f"{PREFIX}encoders.{name}": network.encoders[name] for name in network.frozen}
    frozen = {name: weight for prefix, own in encoders.items() for name, weight in own.named_parameters(prefix)}
    if sum(weight.nbytes for weight in frozen.values()) <= MOST_FROZEN_BYTES:
        return content
    path = folder / SHARED / f"{digest({prefix: fixed_digest(own) for prefix, own in encoders.items()})}.pt"
    if not path.exists():
        write_tensors({"state_dict": {name: weight.detach().cpu() for name, weight in frozen.items()}}, path)
    states = content.keys() & STATES
    rest = {state: {name: value for name, value in content[state].items() if name not in frozen} for state in states}
    return {**content, **rest, "shared": path.name}


def _with_shared(content: dict[str, Any], path: Path) -> dict[str, Any]:
    name = Path(SHARED, Path(str(content.pop("shared"))).name)
    found = next((folder / name for folder in path.resolve().parents if (folder / name).is_file()), path)
    if found.resolve() == path.resolve():
        raise HarError(
            f"{path} keeps its frozen weights in {name}, which is in no folder above it. Copy the whole run, or use "
            "the checkpoint that `har refit` or `har train` ends with, which is whole."
        )
    frozen = read_tensors(found)["state_dict"]
    return content | {state: {**frozen, **content[state]} for state in content.keys() & STATES}
