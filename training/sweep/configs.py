"""The configs of a sweep. One that cannot be read is set aside, and the others go on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog

from agentd.base.errors import InputError
from agentd.training.config import JobConfig, load_config
from agentd.training.job import JOB_KINDS, Gate

log = structlog.get_logger()


@dataclass(frozen=True)
class Field:
    name: str
    configs: dict[str, JobConfig]
    invalid: dict[str, str]
    model: str
    gate: Gate


def load_field(folder: Path, options: Mapping[str, Any], assignments: Mapping[str, str]) -> Field:
    """`folder` may also name a shipped sweep. `options` and `assignments` apply to every config."""
    folder = _find(folder)
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".yaml", ".yml", ".json"))
    if not files:
        raise InputError(f"{folder}: no config files (.yaml, .yml or .json)")
    configs: dict[str, JobConfig] = {}
    invalid: dict[str, str] = {}
    for file in files:
        name = file.name if file.stem in configs or file.stem in invalid else file.stem
        try:
            configs[name] = load_config(None, file, options, assignments)
        except InputError as error:
            invalid[name] = str(error)
    if not configs:
        raise InputError("\n".join(invalid.values()))
    for name, reason in invalid.items():
        log.warning("left out a config that cannot be read", config=name, reason=reason)
    (first, judged_by), *others = ((name, _judged_by(config)) for name, config in configs.items())
    for name, other in others:
        if other != judged_by:
            raise InputError(f"{name} and {first} differ in their model or gate, so they cannot be ranked")
    return Field(folder.resolve().name, configs, invalid, *judged_by)


def _judged_by(config: JobConfig) -> tuple[str, Gate]:
    kind = JOB_KINDS[config.job]
    return kind.model, config.gate or kind.gate


def _find(folder: Path) -> Path:
    shipped = {path.name: path for path in Path(__file__).parents[1].glob("*/sweeps/*/")}
    if folder.is_dir():
        return folder
    if str(folder) in shipped:
        return shipped[str(folder)]
    raise InputError(f"{folder}: no such folder; the shipped sweeps are: {', '.join(sorted(shipped))}")
