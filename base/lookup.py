"""Where something that a user names is looked for: on disk first, then among what agentd ships."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from agentd.base.located import Place, error_at

NEAR_ENOUGH = 0.75


def find(what: str, name: str, place: Place, shipped: Sequence[Path], *, is_folder: bool = False) -> Path:
    """A file, whose `.yaml` may be left out, or a folder. `place` is where the name was written."""
    folders, pattern = [place.folder, *shipped], "*/" if is_folder else "*.*"
    try:
        relative = Path(name).expanduser()
        for path in (folder / f"{relative}{suffix}" for suffix in ("", ".yaml") for folder in folders):
            if path.exists() and path.is_dir() == is_folder:
                return path
    except (OSError, RuntimeError) as error:
        raise error_at(place, f"cannot look for the {what} {name[:200]!r}: {str(error)[:60]}") from None
    beside = [path.name for folder in folders for path in (folder / relative).parent.glob(pattern)]
    hint = "check the path"
    if nearest := get_close_matches(relative.name, beside, n=1, cutoff=NEAR_ENOUGH):
        hint = f"did you mean '{relative.with_name(nearest[0])}'?"
    elif shipped:
        hint += ", or use a shipped one: " + ", ".join(sorted(path.name for path in shipped[0].glob(pattern)))
    raise error_at(place, f"no such {what} {name!r}; {hint}")
