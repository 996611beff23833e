"""`run`: the steps of a settings file, on one reading of the input."""

import tomllib
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from basket_spark.errors import InputError
from basket_spark.options.batch import OutputOptions
from basket_spark.options.publish import TargetOptions
from basket_spark.options.run import RunOptions
from basket_spark.options.verbs import VERBS, Settings, groups_of
from basket_spark.pipeline.job import run_steps

_BATCH = [name for name, verb in VERBS.items() if {OutputOptions, TargetOptions} < {*verb.groups}]
_STEPS = [*_BATCH, "report", "publish"]  # in the order in which they run


def main(settings: Settings) -> None:
    """Run the verb."""
    options = settings[RunOptions]
    values = _read(options.settings)
    values |= {name: True for name in ("overwrite", "verbose") if getattr(options, name)}
    steps = _steps(values.pop("steps"))
    if "publish" in steps and not values.get("to"):
        raise InputError('The step "publish" needs a target, as in: to = "bq://project.dataset"')
    # A file may keep the settings of a step that is switched off.
    groups = groups_of(_STEPS[:-1])  # of publish, only the targets, which the batch verbs take too
    modules = {s: import_module(f"{__package__}.{s}") for s in steps if s != "publish"}
    run_steps(Settings(groups, values), {step: module.step for step, module in modules.items()})


def _steps(named: Any) -> list[str]:
    named = named if isinstance(named, list) else [named]
    if unknown := [step for step in named if step not in _STEPS]:
        raise InputError(f"Unknown step {unknown[0]!r}. The steps are: {', '.join(_STEPS)}.")
    if not set(named) & set(_BATCH):
        raise InputError(f"`steps` needs at least one of: {', '.join(_BATCH)}.")
    return [step for step in _STEPS if step in named]


def _read(path: str) -> dict[str, Any]:
    """The file's settings. Tables only group them; without `steps`, they also name the steps."""
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from None
    tables = {name: table for name, table in document.items() if isinstance(table, dict)}
    if unknown := tables.keys() - {*_STEPS, "input", "output", "spark"}:
        known = ", ".join(["input", "output", "spark", *_STEPS])
        raise InputError(f"Unknown table [{min(unknown)}] in {path}. Known: {known}.")
    values: dict[str, Any] = {}
    for table in [{k: v for k, v in document.items() if k not in tables}, *tables.values()]:
        for key, value in table.items():
            name, value = key.replace("-", "_"), _plain(value)
            if values.setdefault(name, value) != value:
                raise InputError(f"{path} sets {name!r} twice. All steps share one value of it.")
    named = [step for step in _STEPS if step in tables]
    values.setdefault("steps", named if set(named) & set(_BATCH) else [_BATCH[0], *named])
    if "to" in tables.get("publish", ()) and "publish" not in _steps(values["steps"]):
        del values["to"]
    return values


def _plain(value: Any) -> Any:
    """A value as a flag would give it: TOML has its own dates, and lists may hold numeric ids."""
    if isinstance(value, list):
        return [str(one) if type(one) is int else _plain(one) for one in value]
    return value.isoformat() if isinstance(value, date) else value
