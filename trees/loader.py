"""From a tree file to a `TreeSpec`. The whole file is checked, and every mistake found is reported."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from agentd.base.errors import suggest
from agentd.base.located import LocatedError, Place, Problem, Value, error_at
from agentd.base.typecheck import convert
from agentd.trees import settings
from agentd.trees.attachments import Attachments
from agentd.trees.checks import TOO_DEEP, check_structure
from agentd.trees.document import read_document, read_pins, read_task, read_text
from agentd.trees.draft import Draft, flatten
from agentd.trees.grammar import COMPOSITES, MODIFIERS
from agentd.trees.lookup import find_tree
from agentd.trees.parameters import check_arguments, name_arguments, parameters_of
from agentd.trees.plugins import leaves
from agentd.trees.spec import MAX_DEPTH, MAX_NODES, NodeSpec, TreeSpec
from agentd.trees.syntax import entries_of, type_of
from agentd.worlds.protocol import Task

T = TypeVar("T")

MAX_PROBLEMS = 50


def load_tree(name: Path | str, params: Mapping[str, Any] | None = None) -> TreeSpec:
    """Load a file, or the shipped tree of that name. Text in `params` is read as `--set` reads it."""
    place = Place(str(name))
    try:
        return _Loader().load(find_tree(str(name), place), settings.located(params or {}))
    except RecursionError:
        raise error_at(place, "its subtrees and parameters are nested too deeply; flatten them") from None


class _Loader:
    def __init__(self) -> None:
        self._substitute = settings.Substitution(self._note)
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
        params = settings.resolve(document.params, others, path.name, None)
        self._open.append(str(path.resolve()))
        filled = partial(self._substitute, params=params)
        task = self._attempt(lambda: read_task(filled(document.task), for_task), Task(""))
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
        arguments = check_arguments(given, parameters, kind, place)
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
        params = settings.resolve(document.params, arguments, path.name, value.place)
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
