"""Finds the leaves: the built-in ones, installed plugins and plugin files. Binds a tree's nodes to them."""

import hashlib
import linecache
import re
import sys
import traceback
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from agentd.base.errors import InputError
from agentd.base.located import Place, Value, all_of, error_at
from agentd.skills.registry import LEAVES, FromFile, Leaf, vocabulary_of
from agentd.trees.grammar import RESERVED
from agentd.trees.parameters import check_arguments, parameters_of
from agentd.trees.spec import NodeSpec, TreeSpec
from agentd.trees.watchdog import blaming, describe, is_signal
from agentd.worlds.protocol import Capabilities

ENTRY_POINTS = "agentd.plugins"

# `agentd check` imports these, so they leave numba and the models until they run.
BUILT_IN = [
    "agentd.skills.basic",
    "agentd.skills.survival.search",
    "agentd.skills.survival.chop",
    "agentd.skills.survival.craft",
    "agentd.skills.survival.mine",
    "agentd.skills.building.nodes",
    "agentd.skills.building.homestead",
]

_MODULES: dict[str, str] = {}
"""The module that each plugin file became."""


@cache
def leaves() -> Mapping[str, Leaf]:
    """Every leaf by name. Plugins that load later show up in it too."""
    for module in BUILT_IN:
        import_module(module)
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
            _check_leaves(entry.module)
        except BaseException as error:
            if is_signal(error):
                raise
            message = f"the installed plugin {entry.name} ({entry.value}) failed: {_words(error)}"
            raise InputError(message) from error
    return LEAVES.added


class Call(NamedTuple):
    leaf: Leaf
    arguments: dict[str, Any]


def calls_of(spec: TreeSpec, world: Capabilities | None = None) -> dict[int, Call]:
    """What each leaf is called with, by node number. Given one task of a world, names are checked too."""
    words = vocabulary_of(world) if world else None

    @cache
    def restore(name: str, file: FromFile) -> Any:
        if name not in spec.files:
            raise InputError(f"the tree names the file {name!r} but does not carry it")
        with blaming(f"restoring {name}"):
            return file.restore(spec.files[name])

    def call(leaf: Leaf, node: NodeSpec) -> Call:
        parameters, plain = parameters_of(leaf), node.params
        if words:
            given = {name: Value.of(value, node.source) for name, value in plain.items()}
            plain = check_arguments(given, parameters, leaf.name, node.source, words)
        arguments = {name: each.default for name, each in parameters.items()}
        for name, value in plain.items():
            kind, file = parameters[name].kind, parameters[name].file
            arguments[name] = restore(value, file) if file else msgspec.convert(value, kind)
        return Call(leaf, arguments)

    nodes = {number: node for number, node in enumerate(spec.nodes) if node.type in leaves()}
    calls = all_of(call, [(leaves()[node.type], node) for node in nodes.values()])
    return dict(zip(nodes, calls, strict=True))


def load_plugins(paths: Iterable[Path | str] | None = None) -> dict[str, str]:
    """Load the installed plugins and these files. Gives each file's text, for workers elsewhere."""
    sources = {str(path): _read(path) for path in paths or ()}
    load_plugin_sources(sources)
    return sources


def load_plugin_sources(sources: Mapping[str, str]) -> None:
    leaves()
    for file, source in sources.items():
        load_plugin_source(file, source)


def _read(path: Path | str) -> str:
    try:
        return decode_source(Path(path).read_bytes())
    except (OSError, SyntaxError, UnicodeError) as error:
        raise error_at(Place(str(path)), f"cannot read the plugin: {error}") from None


def load_plugin_source(file: str, source: str) -> None:
    """Run a plugin's text, unless this process already has. New text replaces that file's nodes."""
    leaves()
    name = f"{Path(file).stem}_{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    if name in sys.modules:
        return
    if earlier := _MODULES.get(file):
        _forget(earlier)
    _MODULES[file] = name
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = file
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        exec(compile(source, file, "exec"), module.__dict__)
        _check_leaves(name)
    except BaseException as error:
        _forget(name)
        if is_signal(error):
            raise
        raise error_at(_place_of(error, file), f"the plugin failed: {_words(error)}") from error


def _forget(module: str) -> None:
    sys.modules.pop(module, None)
    for leaf in list(LEAVES.added.values()):
        if leaf.function.__module__ == module:
            del LEAVES.added[leaf.name]


def _check_leaves(module: str) -> None:
    for leaf in LEAVES.added.values():
        if leaf.function.__module__ == module:
            if leaf.name in RESERVED:
                raise InputError(f"{leaf.name!r} is a word of the tree format; give the node another name")
            parameters_of(leaf)


def _place_of(error: BaseException, file: str) -> Place:
    if isinstance(error, SyntaxError) and error.filename == file:
        return Place(file, error.lineno, error.offset or 1)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return Place(file, frames[-1].lineno, (frames[-1].colno or 0) + 1) if frames else Place(file)


def _words(error: BaseException) -> str:
    if isinstance(error, TypeError) and (bare := re.match(r"(skill|condition)\(\) takes 0", str(error))):
        return f"write @{bare[1]}(), with the brackets"
    return str(error) if isinstance(error, InputError) else describe(error)
