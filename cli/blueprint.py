"""`agentd blueprint`: describe, draw or convert a blueprint file."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

from cyclopts import App, Parameter, validators

from agentd.base.errors import InputError
from agentd.base.files import output_file
from agentd.cli.options import Force, Json
from agentd.cli.output import print_json, print_table, print_text
from agentd.worlds.blueprints import Blueprint, load_blueprint
from agentd.worlds.blueprints.files import schem_of
from agentd.worlds.survival import STACK

app = App(name="blueprint", help="Describe, draw or convert a blueprint file.")

Palette: TypeAlias = Annotated[
    list[str] | None,
    Parameter(
        negative=(), consume_multiple=True, help="Block names for the numbers 0, 1, ... of a .npy file."
    ),
]
Width: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=64, lte=4096))]


@app.command
def info(file: Path, *, palette: Palette = None, json: Json = False) -> None:
    """Give a blueprint's size and its material list."""
    _report(load_blueprint(file, palette), json)


@app.command
def show(
    file: Path,
    *,
    out: Path | None = None,
    width: Width = 900,
    palette: Palette = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Draw a blueprint, seen from above the corner at the origin.

    Args:
        out: The picture's file. By default, the blueprint's file name with .png added, in this folder.
        width: The picture's width in pixels.
    """
    from PIL import Image

    from agentd.worlds.building.picture import draw_site

    out = out or Path(f"{file.name}.png")
    with output_file(out, "blueprint show", force, file) as draft:
        blueprint = load_blueprint(file, palette)
        try:
            Image.fromarray(draw_site(blueprint, width=width)).save(draft)
        except ValueError as error:
            raise InputError(f"{out}: cannot save the picture: {error}") from error
    _report(blueprint, json, path=out)


@app.command
def convert(
    file: Path, out: Path, *, palette: Palette = None, force: Force = False, json: Json = False
) -> None:
    """Save a blueprint of any format as a Sponge .schem file."""
    # What was converted from another file may be the only copy of it.
    with output_file(out, f"blueprint convert {file.absolute()} {palette}", force, file) as draft:
        blueprint = load_blueprint(file, palette)
        draft.write_bytes(schem_of(blueprint))
    _report(blueprint, json, path=out)


def _report(blueprint: Blueprint, json: bool, **more: Any) -> None:
    size, blocks, materials = blueprint.size, blueprint.blocks, blueprint.materials
    if json:
        print_json(
            {"size": size, "blocks": blocks, "materials": materials, "states": blueprint.states, **more}
        )
        return
    print_text("{} x {} x {} (x, y up, z), {:,} blocks".format(*size, blocks))
    rows = (
        (name, f"{count:,}", "{} + {}".format(*divmod(count, STACK))) for name, count in materials.items()
    )
    print_table(("material", "blocks", f"stacks of {STACK}"), rows)
    if "path" in more:
        print_text(f"Saved {more['path']}")
