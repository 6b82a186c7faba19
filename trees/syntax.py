"""The forms in which a node can be written."""

from agentd.base.errors import suggest
from agentd.base.located import Value
from agentd.trees.grammar import COMPOSITES, MACROS, MODIFIERS, RESERVED
from agentd.trees.parameters import parameters_of
from agentd.trees.plugins import leaves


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
