"""Where a tree, a subtree or a blueprint is looked for: on disk first, then among the shipped ones."""

from difflib import get_close_matches
from pathlib import Path

from agentd.base.located import Place, error_at

SHIPPED = Path(__file__).resolve().with_name("shipped")


def shipped_trees() -> list[str]:
    return sorted(path.name for path in SHIPPED.glob("*.yaml"))


def find_tree(name: str, place: Place) -> Path:
    return _find(name, place, [place.folder, SHIPPED], "tree")


def find_file(name: str, place: Place) -> Path:
    return _find(name, place, [place.folder, SHIPPED / "blueprints", SHIPPED], "file")


def _find(name: str, place: Place, folders: list[Path], what: str) -> Path:
    try:
        relative = Path(name).expanduser()
        candidates = [folder / f"{relative}{suffix}" for suffix in ("", ".yaml") for folder in folders]
        for path in candidates:
            if path.exists() and not path.is_dir():
                return path
    except (OSError, RuntimeError) as error:
        raise error_at(place, f"cannot look for the {what} {name[:200]!r}: {str(error)[:60]}") from None
    beside = [path.name for folder in folders for path in (folder / relative).parent.glob("*.*")]
    if nearest := get_close_matches(relative.name, beside, n=1, cutoff=0.75):
        hint = f"did you mean '{relative.with_name(nearest[0])}'?"
    else:
        hint = "check the path, or use a shipped one: " + ", ".join(
            sorted(path.name for path in folders[1].glob("*.yaml"))
        )
    raise error_at(place, f"no such {what} {name!r}; {hint}")
