"""How commands print: one JSON document, or text in which users' words stay words."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

from agentd.base.errors import AgentdError
from agentd.base.located import LocatedError
from agentd.base.plain import to_json
from agentd.base.text import printable, printable_lines

if TYPE_CHECKING:
    from rich.console import Console

_reserved: TextIO | None = None
_document_printed = False


def reserve_stdout() -> None:
    """Keep standard output for `print_json`. Whatever a plugin or a library prints goes to standard error."""
    global _reserved
    _reserved, sys.stdout = sys.stdout, sys.stderr


def print_json(document: Any) -> None:
    """Print plain data, structs, dataclasses, paths and numpy values as one line."""
    global _document_printed
    _document_printed = True
    print(to_json(document).decode(), file=_reserved or sys.stdout, flush=True)


def print_text(text: object) -> None:
    """Line breaks are kept, so pass other people's words through `printable` first."""
    print(printable_lines(text))


def print_table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console().print(table)


def print_error(error: AgentdError) -> int:
    """Say what went wrong, also in JSON if that was asked for, and give the exit status."""
    # Unless each line begins with its own place, a line break may be part of a user's words.
    indent = "" if isinstance(error, LocatedError) else "    "
    print(f"agentd: {printable_lines(error)}".replace("\n", f"\n{indent}"), file=sys.stderr)
    if _reserved and not _document_printed:
        print_json({"error": printable_lines(error), "exit_status": error.exit_status})
    return error.exit_status


def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup in strings. Style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
