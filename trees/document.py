"""The top level of a tree file: everything but its nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from agentd.base.errors import suggest
from agentd.base.located import Value
from agentd.base.typecheck import convert
from agentd.base.yamlfile import read_yaml
from agentd.models.kinds import BUILT_IN
from agentd.skills.registry import Count, Item
from agentd.trees.plugins import leaves
from agentd.trees.settings import overridden
from agentd.trees.spec import TASKS, VERSION
from agentd.worlds.protocol import Task

KEYS = ("version", "name", "about", "params", "task", "models", "tree")


@dataclass(frozen=True)
class Document:
    name: Value
    about: Value
    params: dict[str, Value]
    task: Value
    models: Value
    tree: Value


def read_document(path: Path) -> Document:
    top = read_yaml(path)
    if not isinstance(top.data, dict):
        raise top.error(f"a tree file is a mapping, not {top.describe()}; put the nodes under 'tree:'")
    if "version" in top.data and convert(top.data["version"], int, "version") != VERSION:
        raise top.data["version"].error(f"this agentd reads version {VERSION} of the format; upgrade it")
    for key, value in top.data.items():
        if key not in KEYS:
            raise value.key_error(f"unknown key {key!r} at the top of a tree file; {suggest(key, KEYS)}")
    if "tree" not in top.data:
        raise top.error("the file has no nodes; add them under 'tree:'")
    entries = dict.fromkeys(KEYS, Value(None, top.place)) | top.data
    params = entries["params"]
    if not isinstance(params.data, dict | None):
        raise params.error(
            f"'params' maps each name to its default, as in {{logs: 3}}; got {params.describe()}"
        )
    return Document(
        name=entries["name"],
        about=entries["about"],
        params=params.data or {},
        task=entries["task"],
        models=entries["models"],
        tree=entries["tree"],
    )


def read_text(value: Value) -> str:
    return "" if value.data is None else convert(value, str)


def read_task(value: Value, overrides: Mapping[str, Value]) -> Task:
    """The file's task, changed by settings such as `task.max_ticks`."""
    value = _spelled_out(value)
    for key, override in overrides.items():
        path = key.split(".")[1:]
        by_name = not path and isinstance(override.data, str)
        value = overridden(value, ["name"] if by_name else path, override)
    value = _without_nulls(_spelled_out(value))
    assert isinstance(value.data, dict)
    name = convert(value.data.get("name", Value("survival", value.place)), Literal[TASKS], "task")
    entries = value.data | {"name": Value(name, value.place)}
    if "inventory" in entries and name != "build":
        inventory = entries["inventory"]
        entries["inventory"] = Value.of(convert(inventory, dict[Item, Count], "inventory"), inventory.place)
    return convert(replace(value, data=entries), Task, "task")


def read_pins(value: Value) -> dict[str, str]:
    if value.data is None:
        return {}
    pins = convert(value, dict[str, str | None], "models")
    for name, pin in value.data.items() if isinstance(value.data, dict) else ():
        used = (leaf.models for leaf in leaves().values() if not callable(leaf.models))
        known = {*BUILT_IN, *(model for models in used for model in models)}
        if name not in known:
            raise pin.key_error(f"no node uses a model {name!r}; {suggest(name, known)}")
    return {name: version for name, version in pins.items() if version is not None}


def _spelled_out(task: Value) -> Value:
    return task if isinstance(task.data, dict) else Value({"name": task}, task.place)


def _without_nulls(value: Value) -> Value:
    if not isinstance(value.data, dict):
        return value
    kept = {key: _without_nulls(item) for key, item in value.data.items() if item.data is not None}
    return replace(value, data=kept)
