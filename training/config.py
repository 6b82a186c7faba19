"""A job's settings: its kind's defaults, then a config file, then the command line."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from agentd.base.errors import InputError
from agentd.base.located import Place, Value
from agentd.base.lookup import find
from agentd.base.typecheck import convert
from agentd.base.yamlfile import overridden, read_overrides, read_yaml
from agentd.training.job import JOB_KINDS, Gate, JobKind
from agentd.trees.document import SHIPPED, find_tree

SCRATCH = "none"
CURRENT = "current"


class JobConfig(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    job: str
    minutes: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None
    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """A budget in units of work, for runs that must not depend on the machine's speed."""
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    start: str | None = msgspec.field(name="from", default=None)
    device: str = "cpu"
    threads: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    demos: str | None = None
    world: str | None = None
    checkpoint_s: Annotated[float, msgspec.Meta(ge=0)] = 60.0
    gate: Gate | None = None
    settings: dict[str, Any] = {}


def load_config(
    job: str | None,
    file: Path | None = None,
    options: Mapping[str, Any] | None = None,
    assignments: Mapping[str, str] | None = None,
) -> JobConfig:
    """A checked config with every default filled in.

    `options` are top-level keys, where None means not given. `assignments` are the texts of `--set`.
    """
    document = read_yaml(_find(file, job)) if file else Value({}, Place("agentd train"))
    entries = dict(_mapping(document))
    written = entries.get("job")
    if job and written and written.data != job:
        raise written.error(f"this is a config for {written.describe()}, not for {job!r}")
    for key, value in {**(options or {}), "job": job}.items():
        if value is not None:
            entries[key] = Value.of(value, Place(f"--{key}"))
    if "job" not in entries:
        raise document.error("name the kind of job, such as `survival` or `builder` (in a config: `job:`)")
    kind = _kind(entries["job"])
    gate, settings = entries.pop("gate", None), entries.pop("settings", None)
    config = convert(replace(document, data=entries), JobConfig)
    changes = read_overrides(assignments or {})
    gate_changes = _take(changes, "gate.")
    demos = config.demos and str((entries["demos"].place.folder / Path(config.demos).expanduser()).resolve())
    for source in ("demos", "world"):
        if getattr(config, source) and source not in kind.sources:
            raise entries[source].error(f"a {config.job} job cannot learn from {source!r}")
    return msgspec.structs.replace(
        config,
        minutes=config.minutes or (None if config.steps else float(kind.minutes)),
        start=config.start or (CURRENT if config.demos or config.world else SCRATCH),
        demos=demos,
        gate=_gate(kind.gate, gate, gate_changes),
        settings=msgspec.to_builtins(_settings(kind, settings, changes)),
    )


def training_part(config: JobConfig) -> dict[str, object]:
    """What must not change while a job is under way."""
    free = ("gate", "threads", "device", "checkpoint_s")
    part = {key: value for key, value in msgspec.to_builtins(config).items() if key not in free}
    # A job from before an upgrade lacks the newer settings, and has their defaults.
    with suppress(InputError, msgspec.ValidationError):
        settings = msgspec.convert(config.settings, JOB_KINDS[config.job].settings)
        part["settings"] = msgspec.to_builtins(settings)
    return part


def without_folders(config: JobConfig) -> JobConfig:
    """For a manifest, which people pass on: the names of files and worlds, but not where they are."""

    def name(place: Any) -> Any:
        return Path(place).name if isinstance(place, str) and "/" in place.removeprefix("tcp://") else place

    if gate := config.gate:
        parameters = {key: name(value) for key, value in gate.set.items()}
        gate = msgspec.structs.replace(gate, tree=name(gate.tree), world=name(gate.world), set=parameters)
    return msgspec.structs.replace(config, demos=name(config.demos), world=name(config.world), gate=gate)


def _find(file: Path, job: str | None) -> Path:
    shipped = [path for path in Path(__file__).parent.glob("*/configs/") if job in (None, path.parent.name)]
    return find("config", str(file), Place("--config"), shipped)


def _mapping(value: Value | None) -> dict[str, Value]:
    if value is None or value.data is None:
        return {}
    if not isinstance(value.data, dict):
        raise value.error(f"expected a mapping, got {value.describe()}")
    return value.data


def _kind(job: Value) -> JobKind:
    try:
        return JOB_KINDS[str(job.data)]
    except InputError as error:
        raise (job.error(str(error)) if job.place.line else error) from None


def _settings(kind: JobKind, written: Value | None, changes: Mapping[str, Value]) -> Any:
    settings = convert(written, kind.settings) if written and _mapping(written) else kind.settings()
    return _changed(settings, {key.removeprefix("settings."): value for key, value in changes.items()})


def _gate(default: Gate, written: Value | None, changes: dict[str, Value]) -> Gate | None:
    if written and str(written.data).lower() in ("false", "off", "no"):
        return None
    gate = default
    for layer in (dict(_mapping(written)), changes):
        if tree := layer.get("tree"):
            # Parameters and a measure belong to the tree that they were written for.
            gate = msgspec.structs.replace(gate, set={}, measure="success")
            path = find_tree(convert(tree, str, "tree"), tree.place)
            if path.parent != SHIPPED:  # A shipped tree keeps its name, which holds after an upgrade too.
                layer["tree"] = Value(str(path.resolve()), tree.place)
        # These keys keep their dots, since `load_tree` reads them.
        parameters = {key: value.plain() for key, value in _take(layer, "set.").items()}
        gate = _changed(gate, layer)
        gate = msgspec.structs.replace(gate, set=gate.set | parameters)
    return gate


def _take(changes: dict[str, Value], prefix: str) -> dict[str, Value]:
    """Remove the keys that have this prefix, and give them without it."""
    return {key.removeprefix(prefix): changes.pop(key) for key in list(changes) if key.startswith(prefix)}


def _changed(struct: Any, changes: Mapping[str, Value]) -> Any:
    root = Value.of(msgspec.to_builtins(struct), Place("--set"))
    for key, value in changes.items():
        root = overridden(root, key.split("."), value)
    return convert(root, type(struct))
