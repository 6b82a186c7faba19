"""`agentd model` and `agentd see`: the stored versions of models, and what one makes of a picture."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from agentd.base.errors import InputError
from agentd.base.files import output_file
from agentd.cli.options import Force, Json, Plugins
from agentd.cli.output import print_json, print_table, print_text
from agentd.models.package import Package
from agentd.models.store import Store, split_reference

app = App(name="model")


@app.command(name="list")
def list_versions(name: str | None = None, /, *, json: Json = False) -> None:
    """List every version, oldest first.

    Args:
        name: Only the versions of this model.
    """
    store = Store()
    entries = [entry for model in ([name] if name else store.names()) for entry in store.describe(model)]
    if name and not entries:
        store.resolve(name)
    if json:
        print_json(entries)
        return
    rows = (
        (
            f"{entry['name']}@{entry['version']}",
            "*" if entry["current"] else "",
            entry.get("created", "")[:19].replace("T", " "),
            entry.get("parent") or "",
            _note(entry),
        )
        for entry in entries
    )
    print_table(("model", "current", "created (UTC)", "parent", "note"), rows)


@app.command
def publish(
    folder: Path,
    /,
    *,
    current: Annotated[bool, Parameter(help="Make it the current version.")] = True,
    plugins: Plugins = None,
    json: Json = False,
) -> None:
    """Check a model and add it to the store as a new version.

    Args:
        folder: A folder with manifest.json and weights.safetensors.
    """
    from agentd.trees.plugins import load_plugins  # Slow to import, and no other command here needs it.

    load_plugins(plugins)
    package, store = Package.read(folder), Store()
    try:
        version = store.add(package, make_current=current)
    except InputError as error:
        raise InputError(f"{folder} is refused: {error}") from error
    _report(store, package.manifest.name, version, json)


@app.command
def use(reference: str, /, *, json: Json = False) -> None:
    """Check a stored version and make it current. Running daemons switch to it.

    Args:
        reference: NAME@VERSION, such as survival@3 or survival@shipped.
    """
    (name, version), store = split_reference(reference), Store()
    store.use(name, version)
    _report(store, name, version, json)


@app.command
def rollback(name: str, /, *, json: Json = False) -> None:
    """Return to the version that was current before this one.

    Args:
        name: The model, such as survival.
    """
    store = Store()
    _report(store, name, store.rollback(name), json)


def _note(entry: dict[str, Any]) -> str:
    if "error" in entry:
        return f"damaged: {entry['error']}"
    return f"refused: {entry['refused']}" if entry["refused"] else ""


def _report(store: Store, name: str, version: str, json: bool) -> None:
    current = store.current(name) == version
    if json:
        print_json({"name": name, "version": version, "current": current, "path": store.path(name, version)})
    else:
        print_text(f"{name}@{version} is {'current' if current else 'stored, but not current'}")


def see(
    file: Path, *, out: Path | None = None, model: str | None = None, force: Force = False, json: Json = False
) -> None:
    """Show what the survival skills would see in an image, an animation, or an .npz with `frames`.

    Args:
        out: Also save the frames as a picture, with the masks and the trunk's column drawn over them.
        model: A version of the survival model. By default, the current one.
    """
    from agentd.models.survival.pictures import overlay, read_frames

    with output_file(out, "see", force, file) if out else nullcontext() as draft:
        frames = read_frames(file)
        store = Store()
        version = store.resolve("survival", model and model.removeprefix("survival@"))
        survival = store.load("survival", version)
        percepts = [survival.perceive(frame) for frame in frames]
        if draft:
            try:
                overlay(frames, percepts).save(draft)
            except ValueError as error:
                raise InputError(f"{out}: cannot save the picture: {error}") from error
    rows = [percept.summary for percept in percepts]
    if json:
        print_json(rows)
    else:
        print_table(("frame", *rows[0]), ((number, *row.values()) for number, row in enumerate(rows)))
