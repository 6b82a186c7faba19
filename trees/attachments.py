"""The files that a tree's nodes name, such as blueprints. Each is read once and travels with the tree."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agentd.base.errors import InputError
from agentd.base.located import LocatedError, Place, error_at
from agentd.skills.registry import FromFile
from agentd.trees.lookup import find_file
from agentd.trees.spec import NodeSpec
from agentd.trees.watchdog import blaming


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
                try:
                    self._data[key] = file.read(path)
                except LocatedError:
                    raise
                except (InputError, OSError) as error:
                    raise error_at(place, str(error)) from None
            self._keys[identity] = key
        return self._keys[identity]

    def used_by(self, nodes: Iterable[NodeSpec]) -> dict[str, Any]:
        """Without those that only the unchosen cases of a switch name."""
        words = {value for node in nodes for value in node.params.values() if isinstance(value, str)}
        return {key: data for key, data in self._data.items() if key in words}
