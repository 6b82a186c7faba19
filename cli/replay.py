"""`agentd replay`: what the daemon's logs hold."""

import signal
import sys
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from cyclopts import App, Parameter, validators

from agentd.base.errors import InputError
from agentd.base.files import output_file
from agentd.base.text import printable
from agentd.cli.options import Flag, Force, Json, Keys
from agentd.cli.output import print_json, print_table, print_text
from agentd.runtime.replay.index import find_log, list_logs
from agentd.runtime.replay.reader import Log

LISTED_REASONS = 10
VERIFY_EXIT_STATUS = {"same": 0, "differs": 1, "other_rules": 4}

app = App(name="replay")

LogName: TypeAlias = Annotated[str, Parameter(help="A log's path or file name, or `latest`.")]
From: TypeAlias = Annotated[int | None, Parameter(name="--from", help="The first tick.")]
To: TypeAlias = Annotated[int | None, Parameter(name="--to", help="The last tick.")]
Out: TypeAlias = Annotated[
    Path | None, Parameter(name=("--out", "-o"), help="The file to write. By default, the log's name, here.")
]


@app.command(name="list")
def list_episodes(
    *,
    name: str | None = None,
    last: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 20,
    failed: Flag = False,
    json: Json = False,
) -> None:
    """Sum up every episode ever logged, and list the latest.

    Args:
        name: Only the episodes of this daemon.
        last: How many episodes to list.
        failed: List only those that failed or have no ending.
    """
    listing = list_logs(name, last, failed)
    if json:
        print_json(listing)
        return
    if listing.latest:
        rows = (
            (each.log.name if each.log else "(deleted)", each.tree, each.status, f"{each.ticks:,}")
            for each in listing.latest
        )
        print_table(("log", "tree", "status", "ticks"), rows)
    failures = sum(listing.failures.values())
    print_text(
        f"episodes: {listing.episodes:,} ({listing.successes:,} succeeded, {failures:,} failed, "
        f"{listing.stopped:,} stopped, {listing.incomplete:,} incomplete), {listing.ticks:,} ticks"
    )
    for reason, count in list(listing.failures.items())[:LISTED_REASONS]:
        print_text(f"{count:>8,}  {printable(reason)}")


@app.command
def show(log: LogName = "latest", /, *, tick: int | None = None, json: Json = False) -> None:
    """Say what happened and why, with the tree and the last decision.

    Args:
        tick: Show the tree and the decision at this tick instead of at the end.
    """
    from agentd.runtime.replay.report import as_text, report

    made, rows = report(Log(find_log(log)), tick)
    if json:
        print_json(made)
    else:
        print_text("\n".join(as_text(made, rows)))


@app.command(name="verify")
def verify_log(
    log: LogName = "latest", /, *, world: str | None = None, keys: Keys = None, json: Json = False
) -> int:
    """Play the actions again, and report the first tick that differs. Exits with 1 if one does.

    If the log was written under other rules than the world's, it says so and exits with 4.

    Args:
        world: The endpoint of a world to reset and play in. By default, a simulator in this process.
    """
    from agentd.runtime.replay.verify import explain, verify, world_for

    opened = Log(find_log(log))
    with closing(world_for(opened, world, keys)) as replayer:
        verdict = verify(opened, replayer)
    if json:
        print_json(verdict)
    else:
        print_text("\n".join(map(printable, explain(verdict))))
    return VERIFY_EXIT_STATUS[verdict.outcome]


@app.command
def view(
    log: LogName = "latest",
    /,
    out: Out = None,
    *,
    first: From = None,
    last: To = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write one HTML page that plays the log, and needs no network."""
    from agentd.runtime.viewer.page import page_of, window_for_page

    opened = Log(find_log(log))
    first, last = window_for_page(opened, first, last)
    out = out or Path(f"{opened.path.stem}.html")
    with _written(out, "replay view", force, opened) as draft:
        draft.write_bytes(page_of(opened, first, last))
    _say_written(out, opened, first, last, json)


@app.command(name="export")
def export_log(
    log: LogName = "latest",
    /,
    out: Out = None,
    *,
    kind: Annotated[Literal["gif", "mp4", "png", "jsonl", "schem"] | None, Parameter(name="--format")] = None,
    first: From = None,
    last: To = None,
    speed: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write the log as a GIF, an MP4 or JSON Lines, or its last tick as a PNG or a .schem of the site.

    Args:
        kind: By default, what the name of --out says, or else gif.
        speed: In multiples of the game's. By default 2, or whatever fits in half a minute.
    """
    from agentd.runtime.replay.export import export, format_of

    opened = Log(find_log(log))
    first, last = opened.window(first, last)
    out = out or Path(f"{opened.path.stem}.{kind or 'gif'}")
    with _written(out, "replay export", force, opened) as draft:
        export(opened, draft, kind or format_of(out), first, last, speed)
    _say_written(out, opened, first, last, json)


def _written(path: Path, command: str, force: bool, log: Log) -> AbstractContextManager[Path]:
    if path.suffix == ".mcap":
        raise InputError(f"{path} is a log's name; choose another for --out")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the draft is removed.
    return output_file(path, command, force, log.path)


def _say_written(path: Path, log: Log, first: int, last: int, json: bool) -> None:
    if json:
        print_json({"path": path.absolute(), "from": first, "to": last})
        return
    if (first, last) != (log.first, log.last):
        print(f"ticks {first:,} to {last:,} of {log.last:,}; --from and --to choose others", file=sys.stderr)
    if path.is_file() and not path.is_symlink():
        print_text(path.absolute())
