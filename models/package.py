"""One version of a model: a manifest and safetensors weights, in memory or in a folder."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import safetensors.numpy

from agentd.base.errors import InputError
from agentd.base.files import json_text, read_json, write_durably
from agentd.base.plain import to_json
from agentd.models.kinds import MODEL_KINDS, Tensors

MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
FORMAT = 1
MAX_WEIGHTS_BYTES = 4 << 30


class BadModel(InputError):
    """A model that failed a check. The message says which."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    sha256: str
    created: str = ""
    settings: dict[str, Any] = {}
    """What the kind needs, beside the weights, to load the model."""
    seed: int | None = None
    parent: str | None = None
    """The version that training started from."""
    scores: dict[str, Any] = {}
    job: dict[str, Any] = {}
    """The settings of the job that trained it."""
    refused: str | None = None
    """Why the job's gate did not make it current."""


@dataclass(frozen=True)
class Package:
    manifest: Manifest
    weights: bytes

    @classmethod
    def of(cls, name: str, tensors: Mapping[str, Any], **facts: Any) -> Self:
        """Pack numpy arrays or a torch `state_dict()`. `facts` are fields of the manifest."""
        weights = safetensors.numpy.save({key: _as_array(value) for key, value in tensors.items()})
        fields = {
            "name": name,
            "sha256": hashlib.sha256(weights).hexdigest(),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            **facts,
        }
        # Through JSON, so that a kind sees the same settings now as after a restart.
        return cls(msgspec.json.decode(to_json(Manifest(**fields)), type=Manifest), weights)

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = read_manifest(folder)
        path = folder / WEIGHTS
        try:
            if path.stat().st_size > MAX_WEIGHTS_BYTES:
                raise BadModel(f"{path}: larger than {MAX_WEIGHTS_BYTES >> 30} GiB")
            return cls(manifest, path.read_bytes())
        except OSError as error:
            raise BadModel(f"{path}: {error.strerror}") from error

    def write(self, folder: Path, write: Callable[[Path, bytes], None] = write_durably) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write(folder / WEIGHTS, self.weights)
        write(folder / MANIFEST, json_text(self.manifest))

    def tensors(self) -> Tensors:
        """The weights, if they are the ones that the manifest names and all finite."""
        if hashlib.sha256(self.weights).hexdigest() != self.manifest.sha256:
            raise BadModel("the weights do not match the manifest's hash: they are truncated or altered")
        try:
            tensors = safetensors.numpy.load(self.weights)
        except (safetensors.SafetensorError, KeyError) as error:
            raise BadModel(f"the weights are not safetensors that numpy can hold: {error}") from error
        for key, tensor in tensors.items():
            if not np.isfinite(tensor).all():
                raise BadModel(f"tensor {key!r} has values that are not finite (NaN or infinity)")
        return tensors

    def load(self) -> Any:
        """What skills use, after every check: hash, finite values, shapes and a trial decision."""
        kind = MODEL_KINDS[self.manifest.name]
        tensors = self.tensors()
        try:
            model = kind.load(tensors, self.manifest.settings)
            finite = _all_finite(kind.trial(model))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise BadModel(f"the tensors' names or shapes do not fit a {kind.name} model: {cause}") from error
        if not finite:
            raise BadModel("a trial decision gave values that are not finite")
        return model


@dataclass(frozen=True)
class ModelVersion:
    """A package, and what reports call it: its version in the store, or else its folder or its role."""

    version: str
    package: Package


@contextmanager
def checking(reference: str) -> Iterator[None]:
    """A model that fails a check inside is named in the message."""
    try:
        yield
    except BadModel as error:
        raise BadModel(f"{reference}: {error}") from error


def read_manifest(folder: Path) -> Manifest:
    try:
        return read_json(folder / MANIFEST, Manifest, FORMAT)
    except InputError as error:
        raise BadModel(str(error)) from error


def _as_array(tensor: Any) -> Any:
    # safetensors scrambles an array that is not in C order.
    return np.asarray(tensor.detach().cpu() if hasattr(tensor, "detach") else tensor, order="C")


def _all_finite(numbers: Any) -> bool:
    if isinstance(numbers, Mapping):
        numbers = list(numbers.values())
    if isinstance(numbers, list | tuple):
        return all(map(_all_finite, numbers))
    return bool(np.isfinite(_as_array(numbers)).all())
