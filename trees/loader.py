"""From a tree file to a `TreeSpec`. The whole file is checked, and every mistake found is reported."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentd.base.errors import InputError, suggest
from agentd.base.located import LocatedError, Place, Problem, Value, error_at
from agentd.base.typecheck import convert
from agentd.skills.registry import FromFile
from agentd.trees import settings
from agentd.trees.checks import check_structure
from agentd.trees.document import Document, read_document, read_pins, read_task
from agentd.trees.draft import Draft, flatten
from agentd.trees.grammar import COMPOSITES, MACROS, MODIFIERS, RESERVED
from agentd.trees.lookup import find_file, find_tree
from agentd.trees.parameters import check_arguments, name_arguments, parameters_of
from agentd.trees.plugins import leaves
from agentd.trees.spec import MAX_DEPTH, MAX_NODES, TreeSpec
from agentd.worlds.protocol import Task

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
        self._leaves = leaves()
        self._types = {*COMPOSITES, *MACROS, *self._leaves}
        self._substitute = settings.Substitution()
        self._documents: dict[Path, Document] = {}
        self._open: list[Path] = []
        self._pins: dict[str, str] = {}
        self._top_pins: dict[str, str] = {}
        self._file_names: dict[tuple[Path, FromFile], str] = {}
        self._files: dict[str, Any] = {}
        self._problems: dict[Problem, None] = {}
        self._count = 0

    def load(self, path: Path, given: dict[str, Value]) -> TreeSpec:
        document = read_document(path)
        for_task = {key: value for key, value in given.items() if key.split(".")[0] == "task"}
        others = {key: value for key, value in given.items() if key not in for_task}
        params = settings.resolve(document.params, others, path.name, None)
        self._open.append(path.resolve())
        task, nodes = Task("survival"), []
        try:
            task = read_task(self._substitute(document.task, params), for_task)
        except LocatedError as error:
            self._note(error)
        try:
            self._top_pins = read_pins(self._substitute(document.models, params))
        except LocatedError as error:
            self._note(error)
        try:
            nodes = list(flatten(self._node(self._substitute(document.tree, params)), 0))
            if not self._problems:
                check_structure(nodes)
        except LocatedError as error:
            self._note(error)
        if self._problems:
            raise LocatedError(list(self._problems)[:MAX_PROBLEMS])
        return TreeSpec(
            name=document.name,
            about=document.about,
            params={name: value.plain() for name, value in params.items()},
            task=task,
            pins=self._pins | self._top_pins,
            nodes=nodes,
            files=self._files,
        )

    def _note(self, error: LocatedError) -> None:
        self._problems.update(dict.fromkeys(error.problems))

    def _node(self, value: Value) -> Draft:
        """A wrong node is noted and skipped, so that its siblings are checked too."""
        self._count += 1
        try:
            if self._count > MAX_NODES:
                raise value.error(
                    f"the tree has more than {MAX_NODES:,} nodes; use 'repeat' or fewer subtrees"
                )
            return self._modified(self._entries(value))
        except LocatedError as error:
            if self._count > MAX_NODES or self._substitute.exhausted or len(self._problems) >= MAX_PROBLEMS:
                raise
            self._note(error)
            return Draft("fail", value.place)

    def _entries(self, value: Value) -> dict[str, Value]:
        if isinstance(value.data, str):
            return {value.data: Value(None, value.place)}
        if isinstance(value.data, list):
            return {"sequence": Value(value.data, value.place)}
        if not (isinstance(value.data, dict) and value.data):
            raise value.error(f"expected a node such as 'wait: 10', got {value.describe()}")
        return value.data

    def _modified(self, entries: dict[str, Value]) -> Draft:
        node = self._plain(self._type_of(entries), entries)
        for word, modifier in MODIFIERS.items():
            value = entries.get(word)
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

    def _type_of(self, entries: dict[str, Value]) -> str:
        types = [key for key in entries if key in self._types]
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
            raise entries[key].key_error(f"unknown node {key!r}; {suggest(key, self._types)}")
        key, leaf = strangers[0], self._leaves.get(types[0])
        is_parameter = leaf and key in parameters_of(leaf)
        hint = f"indent it under '{types[0]}:'" if is_parameter else suggest(key, allowed)
        raise entries[key].key_error(f"unknown key {key!r} beside {types[0]!r}; {hint}")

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
        parameters = parameters_of(self._leaves[kind])
        given = name_arguments(value, parameters, kind)
        arguments = check_arguments(given, parameters, kind, place)
        for name, argument in arguments.items():
            if file := parameters[name].file:
                arguments[name] = self._embed(argument, given[name].place, file)
        return Draft(kind, place, arguments)

    def _embed(self, name: str, place: Place, file: FromFile) -> str:
        path = find_file(name, place)
        identity = path.resolve(), file
        if identity not in self._file_names:
            key = path.name if path.name not in self._files else f"{path.name}#{len(self._files)}"
            try:
                self._files[key] = file.read(path)
            except LocatedError:
                raise
            except (InputError, OSError) as error:
                raise error_at(place, str(error)) from None
            self._file_names[identity] = key
        return self._file_names[identity]

    def _switch(self, value: Value, cases: Value | None) -> Draft:
        if cases is None or not (isinstance(cases.data, dict) and cases.data):
            raise value.key_error("switch needs 'cases' beside it: a mapping from each value to a node")
        nodes = {key.lower(): self._node(case) for key, case in cases.data.items()}
        chosen = (value.text or str(value.plain())).lower()
        if chosen not in nodes:
            raise value.error(f"no case for {value.describe()}; {suggest(chosen, cases.data)}")
        return nodes[chosen]

    def _subtree(self, value: Value, given: Value | None) -> Draft:
        path = find_tree(convert(value, str, "subtree"), value.place)
        real = path.resolve()
        if real in self._open:
            chain = " -> ".join(each.name for each in [*self._open[self._open.index(real) :], real])
            raise value.error(f"the subtrees form a circle ({chain}); use 'repeat' or 'until' to loop")
        if len(self._open) > MAX_DEPTH // 2:
            raise value.error(f"subtrees are nested more than {MAX_DEPTH // 2} deep; flatten them")
        if given and not isinstance(given.data, dict):
            raise given.error(f"'with' takes a mapping such as {{logs: 3}}, not {given.describe()}")
        if real not in self._documents:
            self._documents[real] = read_document(path)
        document = self._documents[real]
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
        node.name = node.name or document.name
        return node
