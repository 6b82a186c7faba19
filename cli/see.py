"""`agentd see`: what the survival model's encoder makes of a picture."""

from pathlib import Path

from agentd.base.errors import InputError
from agentd.cli import output
from agentd.cli.options import Json


def see(file: Path, *, out: Path | None = None, model: str | None = None, json: Json = False) -> None:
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

    frames = read_frames(file)
    store = Store()
    survival = store.load("survival", store.resolve("survival", model and model.removeprefix("survival@")))
    percepts = [survival.perceive(frame) for frame in frames]
    rows = [percept.summary for percept in percepts]
    if out:
        if out.exists() and out.samefile(file):
            raise InputError(f"{out}: the overlay would replace the picture that it is drawn from")
        try:
            overlay(frames, percepts).save(out)
        except (OSError, ValueError) as error:
            raise InputError(f"{out}: cannot save the picture: {error}") from error
    if json:
        output.print_json(rows)
    else:
        output.print_table(("frame", *rows[0]), ((number, *row.values()) for number, row in enumerate(rows)))
