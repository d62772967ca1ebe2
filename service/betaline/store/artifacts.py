"""A model's file: `joblib.dump` of builtins alone, so that any version of any library can read it back."""

import hashlib
import io
import pickle
from typing import Any, NoReturn

import numpy as np


class DamagedArtifactError(Exception):
    """The file is not the one that was written."""


def dump_artifact(document: dict[str, Any]) -> tuple[bytes, str]:
    """The file's content, and its SHA-256."""
    import joblib

    file = io.BytesIO()
    joblib.dump(_to_builtins(document), file, protocol=4)
    return file.getvalue(), hashlib.sha256(file.getvalue()).hexdigest()


def load_artifact(content: bytes, sha256: str) -> dict[str, Any]:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedArtifactError("its checksum differs from the registry's")
    try:
        return dict(_from_builtins(_BuiltinsOnly(io.BytesIO(content)).load()))
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError) as error:
        raise DamagedArtifactError(str(error)) from error


class _BuiltinsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("it refers to code")


def _to_builtins(value: object) -> object:
    if isinstance(value, np.ndarray):
        return {"bytes": value.astype("<f8").tobytes(), "dtype": "<f8", "shape": list(value.shape)}
    if isinstance(value, dict):
        return {key: _to_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_builtins(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _from_builtins(value: Any) -> Any:
    if not isinstance(value, dict):
        return [_from_builtins(item) for item in value] if isinstance(value, list) else value
    if isinstance(value.get("bytes"), bytes):
        return np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"])
    return {key: _from_builtins(item) for key, item in value.items()}
