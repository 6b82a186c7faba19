"""A daemon's settings. The command line wins over the environment, and that over a settings file."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from agentd.base.errors import InputError
from agentd.base.located import Place, Value
from agentd.base.typecheck import convert
from agentd.base.yamlfile import load_yaml, parse_assignments, parse_option
from agentd.runtime.control.messages import Rate, Seed
from agentd.runtime.replay.recorder import DEFAULT_BUDGET_BYTES

OnFinish: TypeAlias = Literal["exit", "wait", "repeat"]

VIEW_RATE = 20.0


class Settings(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    tree: str | None = None
    set: dict[str, Any] = {}
    plugin: list[str] = []
    seed: Seed = 0
    on_finish: OnFinish = "exit"
    rate: Rate | None = None
    paused: bool = False
    fresh: bool = False
    name: str | None = None
    world: str | None = None
    world_keys: str | None = None
    world_timeout: Annotated[float, msgspec.Meta(ge=0)] | None = None
    control: str | None = None
    events: str | None = None
    keys: str | None = None
    log: bool = True
    log_budget_mb: Annotated[float, msgspec.Meta(ge=1, le=1e9)] = DEFAULT_BUDGET_BYTES / 2**20
    view: bool = False
    view_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0

    @property
    def ticks_per_s(self) -> float:
        """0 means as fast as possible."""
        return (VIEW_RATE if self.view else 0.0) if self.rate is None else self.rate


def gather_settings(options: Mapping[str, Any], file: Path | None = None) -> Settings:
    """`options` holds the command line's values by field name, with None for those not given."""
    config = file or os.environ.get("AGENTD_CONFIG")
    settings = _from_file(Path(config)) if config else Settings()
    for field in msgspec.structs.fields(Settings)[1:]:
        for value in (_from_environment(field.name), _from_option(field.name, options.get(field.name))):
            if value is not None:
                new, old = convert(value, field.type), getattr(settings, field.name)
                if isinstance(old, dict | list):
                    new = old | new if isinstance(old, dict) else old + new
                setattr(settings, field.name, new)
    return settings


def _from_file(file: Path) -> Settings:
    settings = load_yaml(file, Settings)

    def beside(name: str) -> str:
        return str(file.parent / Path(name).expanduser())

    if settings.tree and Path(beside(settings.tree)).exists():  # Otherwise it may be a shipped tree's name.
        settings.tree = beside(settings.tree)
    settings.plugin = [beside(name) for name in settings.plugin]
    settings.keys = settings.keys and beside(settings.keys)
    settings.world_keys = settings.world_keys and beside(settings.world_keys)
    return settings


def _from_environment(name: str) -> Value | None:
    variable = f"AGENTD_{name.upper()}"
    if not (text := os.environ.get(variable, "").strip()):
        return None
    if name not in ("set", "plugin"):
        is_switch = isinstance(getattr(Settings(), name), bool)
        return parse_option({"0": "no", "1": "yes"}.get(text, text) if is_switch else text, variable)
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{variable}: {error}") from error
    return Value.of(parse_assignments(words) if name == "set" else words, Place(variable))


def _from_option(name: str, value: Any) -> Value | None:
    return None if value is None else Value.of(value, Place(f"--{name.replace('_', '-')}"))
