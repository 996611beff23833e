"""The settings of `publish`, and of `--to` on the batch verbs."""

import re
from dataclasses import dataclass

from basket_spark.errors import InputError
from basket_spark.options.declare import REQUIRED, Options, option

BIGQUERY = "bq://"


def is_redis(source: object) -> bool:
    """Whether this names a Redis server."""
    return str(source).lower().startswith(("redis://", "rediss://", "unix://"))


def shown(url: str) -> str:
    """The URL without its user, password and options, even if it is malformed."""
    scheme, mark, rest = re.sub(r"[?&]\w*password=.*", "", url).partition("://")
    scheme, rest = (scheme + mark, rest) if mark else ("", scheme)
    return scheme + rest.rpartition("@")[2].partition("?")[0]


@dataclass(frozen=True, kw_only=True)
class PublishOptions(Options):
    """Run."""

    out: str = option(REQUIRED, "the run folder to publish", metavar="OUT", positional=True)


@dataclass(frozen=True, kw_only=True)
class TargetOptions(Options):
    """Publishing."""

    to: tuple[str, ...] = option(
        (), "publish to bq://project.dataset or redis://host:port/db; repeatable", metavar="URL"
    )
    force: bool = option(
        False, "replace BigQuery tables that others made, or a much larger model in Redis"
    )

    def check(self) -> None:
        for url in self.to:
            if not (url.startswith(BIGQUERY) or is_redis(url)):
                raise InputError(
                    f"--to takes bq://project.dataset or redis://host:port/db, not {shown(url)!r}."
                )
