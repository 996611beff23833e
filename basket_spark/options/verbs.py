"""The verbs, and the groups of settings that each takes."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar, cast

from basket_spark.errors import InputError
from basket_spark.options.batch import DemoOptions, OutputOptions, SparkOptions
from basket_spark.options.declare import Options
from basket_spark.options.inputs import InputOptions
from basket_spark.options.mining import MineOptions
from basket_spark.options.publish import PublishOptions, TargetOptions
from basket_spark.options.report import ReportFolder, ReportOptions
from basket_spark.options.run import DescribeOptions, RunOptions
from basket_spark.options.serving import (
    ConversionsOptions,
    EventsOptions,
    FilterOptions,
    ForgetOptions,
    LiveOptions,
    RecommendOptions,
    RedisOptions,
    ServeOptions,
    SourceOptions,
)
from basket_spark.options.training import EvaluateOptions, TrainOptions

Group = TypeVar("Group", bound=Options)


class Verb(NamedTuple):
    """A verb. `main(settings)` in the module `pipeline.<verb>` runs it."""

    help: str
    groups: tuple[type[Options], ...]


def _batch(*own: type[Options]) -> tuple[type[Options], ...]:
    return (InputOptions, OutputOptions, *own, TargetOptions, SparkOptions)


VERBS = {
    "demo": Verb("run the whole job on public grocery data", (DemoOptions, SparkOptions)),
    "describe": Verb(
        "show how an input is read, its sizes, and what thresholds would yield",
        (InputOptions, DescribeOptions, SparkOptions),
    ),
    "mine": Verb("find frequent itemsets, rules and item pairs", _batch(MineOptions)),
    "report": Verb("write a dashboard and a cross-sell sheet", (ReportFolder, ReportOptions)),
    "train": Verb("find item neighbors, best-sellers and histories", _batch(TrainOptions)),
    "evaluate": Verb(
        "back-test methods against best-sellers", _batch(TrainOptions, EvaluateOptions)
    ),
    "run": Verb("run the steps of a settings file on one reading of the input", (RunOptions,)),
    "publish": Verb(
        "copy a run's tables to BigQuery, or its model to Redis",
        (PublishOptions, TargetOptions, RedisOptions),
    ),
    "recommend": Verb(
        "recommend for an item, a cart, a customer or all customers",
        (SourceOptions, RecommendOptions, FilterOptions, SparkOptions),
    ),
    "serve": Verb("answer over HTTP", (SourceOptions, ServeOptions, FilterOptions)),
    "events": Verb("export live events as input for train", (LiveOptions, EventsOptions)),
    "conversions": Verb("report a conversion test", (LiveOptions, ConversionsOptions)),
    "forget": Verb("delete one customer's data from Redis", (LiveOptions, ForgetOptions)),
}


def groups_of(verbs: Iterable[str]) -> list[type[Options]]:
    """The groups of settings that these verbs take between them, each once."""
    return list(dict.fromkeys(group for verb in verbs for group in VERBS[verb].groups))


class Settings:
    """Checked groups of settings, looked up by class: `settings[MineOptions].min_count`."""

    def __init__(self, groups: Iterable[type[Options]], values: Mapping[str, Any]) -> None:
        groups = list(groups)
        known = [name for group in groups for name in group.names()]
        for name in values.keys() - set(known):
            close = get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}."
            raise InputError(f"Unknown setting {name!r}. {hint}")
        self._groups = {group: group.pick(values) for group in groups}

    def __getitem__(self, group: type[Group]) -> Group:
        return cast(Group, self._groups[group])
