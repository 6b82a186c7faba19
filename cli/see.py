"""`agentd see`: what the survival model's encoder makes of a picture."""

from contextlib import nullcontext
from pathlib import Path

from agentd.base.errors import InputError
from agentd.base.files import output_file
from agentd.cli import output
from agentd.cli.options import Force, Json


def see(
    file: Path, *, out: Path | None = None, model: str | None = None, force: Force = False, json: Json = False
) -> None:
    """Show what the survival skills would see in an image, an animation, or an .npz with `frames`.

    Parameters
    ----------
    out
        Also save the frames as a picture, with the masks and the trunk's column drawn over them.
    model
        A version of the survival model. By default, the current one.
    """
    from agentd.models.store import Store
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
        output.print_json(rows)
    else:
        output.print_table(("frame", *rows[0]), ((number, *row.values()) for number, row in enumerate(rows)))
