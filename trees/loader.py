"""From a tree file to a `TreeSpec`. The whole file is checked, and every mistake found is reported."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from agentd.base.errors import suggest
from agentd.base.located import LocatedError, Place, Problem, Value, error_at
from agentd.base.lookup import NEAR_ENOUGH
from agentd.base.typecheck import ANY_NAMES, convert
from agentd.base.yamlfile import read_overrides
from agentd.skills.registry import FromFile, vocabulary_of
from agentd.trees.checks import TOO_DEEP, check_structure
from agentd.trees.document import (
    Substitution,
    checked_task,
    find_file,
    find_tree,
    read_document,
    read_pins,
    read_text,
    resolve_params,
    written_task,
)
from agentd.trees.grammar import COMPOSITES, MACROS, MODIFIERS, RESERVED
from agentd.trees.outline import Draft, flatten
from agentd.trees.parameters import check_arguments, name_arguments, parameters_of
from agentd.trees.plugins import leaves
from agentd.trees.spec import MAX_DEPTH, MAX_NODES, NodeSpec, TreeSpec
from agentd.trees.watchdog import blaming
from agentd.worlds.protocol import Capabilities, Task

T = TypeVar("T")

MAX_PROBLEMS = 50


def load_tree(
    name: Path | str,
    params: Mapping[str, Any] | None = None,
    world: Capabilities | None = None,
    *,
    is_guess: bool = False,
) -> TreeSpec:
    """Load a file, or the shipped tree of that name. Text in `params` is read as `--set` reads it.

    Names of tasks, items and keys are checked against `world`, and in any case before the tree is played.
    If that `is_guess`, a tree whose task is like none of the world's is taken to be for another one.
    """
    place = Place(str(name))
    try:
        return _Loader(world, is_guess).load(find_tree(str(name), place), read_overrides(params or {}))
    except RecursionError:
        raise error_at(place, "its subtrees and parameters are nested too deeply; flatten them") from None


class _Loader:
    def __init__(self, world: Capabilities | None, is_guess: bool) -> None:
        self._world, self._is_guess, self._words = world, is_guess, ANY_NAMES
        self._substitute = Substitution(self._note)
        self._read = cache(read_document)
        self._find = cache(_find_subtree)
        self._open: list[str] = []
        self._pins: dict[str, str] = {}
        self._top_pins: dict[str, str] = {}
        self._attachments = Attachments()
        self._problems: dict[Place, str] = {}
        self._errors = 0
        self._count = 0
        self._depth = 0

    def load(self, path: Path, given: dict[str, Value]) -> TreeSpec:
        document = read_document(path)
        for_task = {key: value for key, value in given.items() if key.split(".")[0] == "task"}
        others = {key: value for key, value in given.items() if key not in for_task}
        params = resolve_params(document.params, others, path.name, None)
        self._open.append(str(path.resolve()))
        filled = partial(self._substitute, params=params)
        task = self._attempt(lambda: self._task(filled(document.task), for_task), Task(""))
        self._top_pins = self._attempt(lambda: read_pins(filled(document.models)), {})
        name, about = self._attempt(
            lambda: (read_text(filled(document.name)), read_text(filled(document.about))), ("", "")
        )
        nodes: list[NodeSpec] = self._attempt(lambda: list(flatten(self._node(filled(document.tree)))), [])
        if self._problems:
            raise self._all_problems()
        check_structure(nodes)
        return TreeSpec(
            name=name or path.stem,
            about=about,
            params={name: value.plain() for name, value in params.items()},
            task=task,
            pins=self._pins | self._top_pins,
            nodes=nodes,
            files=self._attachments.used_by(nodes),
        )

    def _task(self, value: Value, overrides: dict[str, Value]) -> Task:
        entries, world = written_task(value, overrides), self._world
        name = str(entries["name"].plain()).lower()
        nearest = get_close_matches(name, world.tasks, n=1, cutoff=NEAR_ENOUGH) if world else []
        if world and nearest:  # So that a slip in the task does not hide those in the nodes.
            self._words = vocabulary_of(world.for_task(nearest[0]))
        return checked_task(Value(entries, value.place), world if nearest or not self._is_guess else None)

    def _note(self, error: LocatedError) -> None:
        self._errors += 1
        for place, message in error.problems:
            self._problems.setdefault(place, message)  # A second mistake there only follows from the first.

    def _attempt(self, make: Callable[[], T], otherwise: T) -> T:
        """A wrong part is noted and skipped, so that the other parts are checked too."""
        try:
            return make()
        except LocatedError as error:
            self._note(error)
            if self._count > MAX_NODES or self._substitute.exhausted or self._errors >= MAX_PROBLEMS:
                raise self._all_problems() from None
            return otherwise

    def _all_problems(self) -> LocatedError:
        found = [Problem(*each) for each in self._problems.items()][:MAX_PROBLEMS]
        return LocatedError(sorted(found, key=lambda each: (each.place.file, each.place.line or 0)))

    def _node(self, value: Value) -> Draft:
        self._count += 1
        if self._count > MAX_NODES:
            raise value.error(f"the tree has more than {MAX_NODES:,} nodes; use 'repeat' or fewer subtrees")
        if self._depth > MAX_DEPTH:
            raise value.error(TOO_DEEP)
        self._depth += 1
        try:
            return self._attempt(lambda: self._modified(entries_of(value)), Draft("fail", value.place))
        finally:
            self._depth -= 1

    def _modified(self, entries: dict[str, Value]) -> Draft:
        node = self._attempt(lambda: self._plain(type_of(entries), entries), Draft("fail", Place("")))
        for word, modifier in MODIFIERS.items():
            value = entries.get(word)
            if value and value.text == "" and value.place.line == (value.key_place or value.place).line:
                raise value.key_error(f"{word!r} has no value; indent one under it, or remove it")
            if value is None or value.data is None:
                continue
            place = value.key_place or value.place
            if modifier.children == 2:
                node = Draft(word, place, {}, [self._node(value), node])
            elif modifier.parameters:
                given = dict.fromkeys(modifier.parameters, value)
                node = Draft(word, place, check_arguments(given, modifier.parameters, word, place), [node])
            elif convert(value, bool, word):
                node = Draft(word, place, {}, [node])
        if "name" in entries:
            node.name = convert(entries["name"], str, "name")
        return node

    def _plain(self, kind: str, entries: dict[str, Value]) -> Draft:
        value = entries[kind]
        place = value.key_place or value.place
        if kind == "subtree":
            return self._subtree(value, entries.get("with"))
        if kind == "switch":
            return self._switch(value, entries.get("cases"))
        if kind == "invert":
            return Draft(kind, place, {}, [self._node(value)])
        if kind not in COMPOSITES:
            return self._leaf(kind, value, place)
        if not (isinstance(value.data, list) and value.data):
            raise value.error(f"{kind} takes a list of nodes, not {value.describe()}; start each with '- '")
        children = [self._node(child) for child in value.data]
        parameters = COMPOSITES[kind].parameters
        given = {key: entries[key] for key in parameters if key in entries}
        return Draft(kind, place, check_arguments(given, parameters, kind, place), children)

    def _leaf(self, kind: str, value: Value, place: Place) -> Draft:
        parameters = parameters_of(leaves()[kind])
        given = name_arguments(value, parameters, kind)
        arguments = check_arguments(given, parameters, kind, place, self._words)
        for name, argument in arguments.items():
            if file := parameters[name].file:
                arguments[name] = self._attachments.add(argument, given[name].place, file)
        usual = [
            name for name in list(arguments)[1:] if arguments[name] in (parameters[name].default, [], {})
        ]
        return Draft(kind, place, arguments, as_default=usual)

    def _switch(self, value: Value, cases: Value | None) -> Draft:
        if cases is None or not (isinstance(cases.data, dict) and cases.data):
            raise value.key_error("switch needs 'cases' beside it: a mapping from each value to a node")
        nodes = {key.lower(): self._node(case) for key, case in cases.data.items()}
        chosen = (value.text or str(value.plain())).lower()
        if chosen not in nodes:
            raise value.error(f"no case for {value.describe()}; {suggest(chosen, cases.data)}")
        return nodes[chosen]

    def _subtree(self, value: Value, given: Value | None) -> Draft:
        path, real = self._find(convert(value, str, "subtree"), value.place)
        if real in self._open:
            chain = " -> ".join(Path(each).name for each in [*self._open[self._open.index(real) :], real])
            raise value.error(f"the subtrees form a circle ({chain}); use 'repeat' or 'until' to loop")
        if given and not isinstance(given.data, dict):
            raise given.error(f"'with' takes a mapping such as {{logs: 3}}, not {given.describe()}")
        document = self._read(path)
        arguments = given.data if given and isinstance(given.data, dict) else {}
        params = resolve_params(document.params, arguments, path.name, value.place)
        for model, version in read_pins(self._substitute(document.models, params)).items():
            if model not in self._top_pins and self._pins.setdefault(model, version) != version:
                raise value.error(f"subtrees pin different versions of {model!r}; pin one in the top file")
        self._open.append(real)
        try:
            node = self._node(self._substitute(document.tree, params))
        finally:
            self._open.pop()
        node.name = node.name or read_text(self._substitute(document.name, params)) or path.stem
        return node


def _find_subtree(name: str, place: Place) -> tuple[Path, str]:
    path = find_tree(name, place)
    return path, str(path.resolve())


class Attachments:
    def __init__(self) -> None:
        self._keys: dict[tuple[Path, FromFile], str] = {}
        self._data: dict[str, Any] = {}

    def add(self, name: str, place: Place, file: FromFile) -> str:
        """Read the file, and give the key that stands for it in a node's parameters."""
        path = find_file(name, place)
        identity = path.resolve(), file
        if identity not in self._keys:
            key = path.name if path.name not in self._data else f"{path.name}#{len(self._data)}"
            with blaming(f"reading {name}", place):
                self._data[key] = file.read(path)
            self._keys[identity] = key
        return self._keys[identity]

    def used_by(self, nodes: Iterable[NodeSpec]) -> dict[str, Any]:
        """Without those that only the unchosen cases of a switch name."""
        words = {value for node in nodes for value in node.params.values() if isinstance(value, str)}
        return {key: data for key, data in self._data.items() if key in words}


def entries_of(value: Value) -> dict[str, Value]:
    """A node as a mapping. A word is a node without parameters, and a list is a sequence."""
    if isinstance(value.data, str):
        return {value.data: Value(None, value.place)}
    if isinstance(value.data, list):
        return {"sequence": Value(value.data, value.place)}
    if not (isinstance(value.data, dict) and value.data):
        raise value.error(f"expected a node such as 'wait: 10', got {value.describe()}")
    return value.data


def type_of(entries: dict[str, Value]) -> str:
    """Which key is the node's type. The others must be its options, its modifiers or its name."""
    types = [key for key in entries if key in COMPOSITES or key in MACROS or key in leaves()]
    if len(types) > 1:
        raise entries[types[1]].key_error(
            f"{types[1]!r} is a second node beside {types[0]!r}; start it with its own '- '"
        )
    control = (COMPOSITES.get(types[0]) or MACROS.get(types[0])) if types else None
    allowed = {"name", *MODIFIERS, *(control.parameters if control else ())}
    strangers = [key for key in entries if key not in allowed and key not in types]
    if types and not strangers:
        return types[0]
    if not strangers:
        key = next((key for key in entries if key in MODIFIERS), "name")
        raise entries[key].key_error(f"{key!r} needs a node beside it, as in '{{wait: 10, {key}: ...}}'")
    if not types:
        key = next((key for key in strangers if key not in RESERVED), strangers[0])
        raise entries[key].key_error(
            f"unknown node {key!r}; {suggest(key, [*COMPOSITES, *MACROS, *leaves()])}"
        )
    key, leaf = strangers[0], leaves().get(types[0])
    is_parameter = leaf and key in parameters_of(leaf)
    hint = f"indent it under '{types[0]}:'" if is_parameter else suggest(key, allowed)
    raise entries[key].key_error(f"unknown key {key!r} beside {types[0]!r}; {hint}")
