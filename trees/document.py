"""The top level of a tree file: its task, its pins, its parameters and the `$name` references to them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from agentd.base.errors import suggest
from agentd.base.located import LocatedError, Place, Value, error_at
from agentd.base.lookup import find
from agentd.base.typecheck import convert
from agentd.base.yamlfile import MAX_VALUES, overridden, read_yaml
from agentd.models.kinds import MODEL_KINDS
from agentd.skills.registry import Count, Item, vocabulary_of
from agentd.trees.plugins import leaves
from agentd.trees.spec import VERSION
from agentd.worlds.protocol import Capabilities, Task

SHIPPED = Path(__file__).resolve().with_name("shipped")
DEFAULT_TASK = "survival"


def shipped_trees() -> list[str]:
    return sorted(path.name for path in SHIPPED.glob("*.yaml"))


def find_tree(name: str, place: Place) -> Path:
    return find("tree", name, place, [SHIPPED])


def find_file(name: str, place: Place) -> Path:
    return find("file", name, place, [SHIPPED / "blueprints", SHIPPED])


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


def written_task(value: Value, overrides: Mapping[str, Value]) -> dict[str, Value]:
    """The entries of the file's task, changed by settings such as `task.max_ticks`."""
    value = _spelled_out(value)
    for key, override in overrides.items():
        path = key.split(".")[1:]
        by_name = not path and isinstance(override.data, str)
        value = overridden(value, ["name"] if by_name else path, override)
    value = _without_nulls(_spelled_out(value))
    assert isinstance(value.data, dict)
    return {"name": Value(DEFAULT_TASK, value.place)} | value.data


def checked_task(value: Value, world: Capabilities | None) -> Task:
    """Without a world, the task and its items may have any names."""
    task = convert(value, Task, "task")
    if world is None:
        return task
    assert isinstance(value.data, dict)
    folded = {each.lower(): each for each in world.tasks}
    name = task.name if task.name in world.tasks else folded.get(task.name.lower())
    if name is None:
        problem = f"the world {world.name!r} has no task {task.name!r}; {suggest(task.name, world.tasks)}"
        raise value.data["name"].error(problem)
    words, inventory = vocabulary_of(world.for_task(name)), value.data.get("inventory")
    items = inventory and convert(inventory, dict[Item, Count], "inventory", words)
    return msgspec.structs.replace(task, name=name, inventory=items)


def read_pins(value: Value) -> dict[str, str]:
    if value.data is None:
        return {}
    pins = convert(value, dict[str, str | None], "models")
    for name, pin in value.data.items() if isinstance(value.data, dict) else ():
        used = (leaf.models for leaf in leaves().values() if not callable(leaf.models))
        known = {*MODEL_KINDS, *(model for models in used for model in models)}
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


MAX_TEXT = 10_000
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}}|\$)")


def resolve_params(
    declared: Mapping[str, Value], given: Mapping[str, Value], file: str, caller: Place | None
) -> dict[str, Value]:
    """Each parameter's value: the one given, or else the default. `caller` is a subtree's node."""
    for name, default in declared.items():
        if not re.fullmatch(_NAME, name) or name == "task":
            raise default.key_error(f"{name!r} cannot name a parameter; use another word of letters and _")
    values = dict(declared)
    for key, value in given.items():
        name, *path = key.split(".")
        if name not in declared:
            hint = suggest(name, declared) if declared else "it declares none under 'params'"
            raise value.key_error(f"{file} has no parameter {name!r}; {hint}")
        values[name] = overridden(values[name], path, value)
    for name, value in values.items():
        if value is declared[name] and value.text == "required":
            how = f"add 'with: {{{name}: ...}}'" if caller else f"add --set {name}=VALUE"
            raise error_at(caller or value.place, f"{file} needs the parameter {name!r}; {how}")
    return values


class Substitution:
    """Puts values in place of `$name`. One serves a whole tree, so that subtrees cannot multiply a value."""

    def __init__(self, note: Callable[[LocatedError], None]) -> None:
        self._values = 0
        self._note = note

    @property
    def exhausted(self) -> bool:
        return self._values > MAX_VALUES

    def __call__(self, value: Value, params: Mapping[str, Value]) -> Value:
        before, data = self._values, value.data
        if isinstance(data, str) and "$" in data:
            value = self._referred(data, value, params)
        elif isinstance(data, list):
            value = Value([self(item, params) for item in data], value.place, None, value.key_place)
        elif isinstance(data, dict):
            value = Value(self._entries(data, params), value.place, None, value.key_place)
        self._values += value.size
        if self.exhausted:
            raise value.error(f"the tree grows past {MAX_VALUES:,} values here; use fewer subtrees")
        if isinstance(data, list | dict):
            value.size = self._values - before
        return value

    def _entries(self, data: dict[str, Value], params: Mapping[str, Value]) -> dict[str, Value]:
        entries = {}
        for key, item in data.items():
            name = self._text(key, item.key_place or item.place, params) if "$" in key else key
            if name in entries:
                self._note(item.key_error(f"duplicate key {name!r}; keep one of them"))
            entries[name] = self(item, params)
        return entries

    def _referred(self, text: str, value: Value, params: Mapping[str, Value]) -> Value:
        whole = _REFERENCE.fullmatch(text)
        if whole and (name := whole[1] or whole[2]) in params:
            return replace(params[name], key_place=value.key_place)
        return Value(self._text(text, value.place, params), value.place, None, value.key_place)

    def _text(self, text: str, place: Place, params: Mapping[str, Value]) -> str:
        room = MAX_TEXT - len(text)

        def fill(match: re.Match[str]) -> str:
            nonlocal room
            name = match[1] or match[2]
            if name is None:
                return "$"
            if name not in params:
                hint = suggest(name, params) if params else "declare it under 'params'"
                self._note(error_at(place, f"unknown parameter '${name}'; {hint}"))
                return match[0]
            words = params[name].text or str(params[name].plain())
            room -= len(words)
            if room < 0:
                raise error_at(place, f"this text grows past {MAX_TEXT:,} characters; shorten it")
            return words

        return _REFERENCE.sub(fill, text)
