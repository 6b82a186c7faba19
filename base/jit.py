"""The one way that inner loops are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.dispatcher import Dispatcher
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` on its first call, and keep the machine code on disk."""
    return _compile(function)


def inline(function: F) -> F:
    """A small helper of kernels, where a call would cost more than the work."""
    return _compile(function, forceinline=True)


def fast_kernel(function: F) -> F:
    """A kernel that may reorder float arithmetic. Not for anything that a replay depends on."""
    return _compile(function, fastmath=True)


def _compile(function: F, **options: Any) -> F:
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(_cache_folder(_packages_behind(function)))
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        config.CACHE_DIR = users_folder


def _packages_behind(function: Callable[..., Any]) -> frozenset[Path]:
    """The folders of a kernel, and of the kernels that its module has imported, alone or in their modules."""
    imported = list(function.__globals__.values())
    ours = (each for each in imported if isinstance(each, ModuleType) and each.__name__.startswith("agentd."))
    values = (*imported, *(value for module in ours for value in vars(module).values()))
    callees = [value.py_func for value in values if isinstance(value, Dispatcher)]
    return frozenset(Path(each.__code__.co_filename).parent for each in (function, *callees))


@cache
def _cache_folder(packages: frozenset[Path]) -> Path:
    # numba misses edits to a callee or a table in another file, so whole packages name the cache.
    sources = sorted(path for package in packages for path in package.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("agentd")) / digest.hexdigest()[:16]
