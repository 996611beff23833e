"""The settings of `recommend`, `serve` and the verbs that work on live data in Redis."""

import re
from dataclasses import dataclass

from basket_spark.errors import InputError
from basket_spark.options.declare import REQUIRED, Options, flag, option

KINDS = ("together", "similar")
USUAL_K, MAX_K = 10, 1000  # the length of a list


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    """Model."""

    source: str = option(
        REQUIRED, "a run folder or redis://host:port/db", metavar="SOURCE", positional=True
    )


@dataclass(frozen=True, kw_only=True)
class FilterOptions(Options):
    """Filters, applied before the cut to k."""

    block: tuple[str, ...] = option((), "never show this item; repeatable", metavar="ITEM")
    block_file: str | None = option(None, "never show these items, one a line", metavar="PATH")
    in_stock_file: str | None = option(None, "show only these items, one a line", metavar="PATH")
    pin: tuple[str, ...] = option((), "show this item first; repeatable", metavar="ITEM")
    pins_file: str | None = option(
        None, "pinned links: an item and the item to show first for it, a line", metavar="PATH"
    )
    per_category: int | None = option(None, "most results from a category", metavar="N", low=1)
    other_categories: bool = option(False, "show nothing from the item's or the cart's categories")


@dataclass(frozen=True, kw_only=True)
class RecommendOptions(Options):
    """Question."""

    item: str | None = option(None, "what goes with this item", metavar="ITEM")
    cart: tuple[str, ...] = option((), "what a cart with these lacks; repeatable", metavar="ITEM")
    customer: str | None = option(None, "what this customer may want", metavar="ID")
    rerank: tuple[str, ...] = option(
        (), "order these for the customer or the cart; repeatable", metavar="ITEM"
    )
    audience: bool = option(False, "list the customers likely to want --item")
    similar_customers: bool = option(False, "list the customers most like --customer")
    all: bool = option(False, "write every customer's list to the table `recommendations`")
    k: int | None = option(
        None, f"length of a list (default: {USUAL_K}, or all of --rerank)", metavar="N", low=1
    )
    kind: str = option("together", "complements or alternatives", choices=KINDS)
    repeats: bool | None = option(
        None, "allow items that a customer has had (default: if customers buy items again)"
    )
    json: bool = option(False, "print JSON, as the server answers")
    overwrite: bool = option(False, "with --all: replace the table if the folder has it")

    @property
    def length(self) -> int:
        """The length of any list but a re-ranked one."""
        return self.k or USUAL_K

    def check(self) -> None:
        questions = ("item", "cart", "customer", "rerank", "audience", "similar_customers", "all")
        asked = [name for name in questions if getattr(self, name) not in (None, (), False)]
        if not asked:
            raise InputError("Say what to recommend for: --item, --cart, --customer or --all.")
        for name, needs in (
            ("all", []),
            ("audience", ["item"]),
            ("similar_customers", ["customer"]),
        ):
            if name in asked and asked != [*needs, name]:
                partner = f"needs {flag(needs[0])} and " if needs else ""
                others = [flag(other) for other in questions if other not in (name, *needs)]
                raise InputError(f"{flag(name)} {partner}goes with none of {', '.join(others)}.")
        if self.all and self.length > MAX_K:
            raise InputError(f"With --all, --k can be at most {MAX_K}, not {self.k}.")


def _check_experiment(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[\w.-]{1,64}", name):
        raise InputError(f"--experiment takes up to 64 letters, digits, . _ and -, not {name!r}.")


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Options):
    """Server (the API key, if any, is in the variable BASKET_SPARK_API_KEY)."""

    host: str = option("127.0.0.1", "the address to listen on", metavar="ADDRESS")
    port: int = option(8000, "the port; 0 takes a free one", metavar="N", low=0, high=65535)
    max_events: int = option(
        200, "live events kept for each visitor", metavar="N", low=1, high=10_000
    )
    experiment: str | None = option(
        None, "run a conversion test of the model against best-sellers", metavar="NAME"
    )
    holdout: float = option(
        0.5, "share of the test's visitors who get best-sellers", metavar="F", low=0, high=1
    )

    def check(self) -> None:
        _check_experiment(self.experiment)


@dataclass(frozen=True, kw_only=True)
class RedisOptions(Options):
    """Redis."""

    rollback: bool = option(False, "publish nothing: switch back to the model published before")


@dataclass(frozen=True, kw_only=True)
class LiveOptions(Options):
    """Live data."""

    source: str = option(
        REQUIRED, "the server's redis://host:port/db", metavar="URL", positional=True
    )


@dataclass(frozen=True, kw_only=True)
class EventsOptions(Options):
    """Export."""

    to: str = option(REQUIRED, "the Parquet file to write", metavar="PATH")
    overwrite: bool = option(False, "replace the file if it exists")

    def check(self) -> None:
        if "://" in self.to or not self.to.lower().endswith(".parquet"):
            raise InputError(f"--to takes a local file named *.parquet, not {self.to!r}.")


@dataclass(frozen=True, kw_only=True)
class ConversionsOptions(Options):
    """Test."""

    experiment: str | None = option(None, "the test to report (default: all)", metavar="NAME")

    def check(self) -> None:
        _check_experiment(self.experiment)


@dataclass(frozen=True, kw_only=True)
class ForgetOptions(Options):
    """Deletion."""

    customer: str = option(REQUIRED, "the customer whose data to delete", metavar="ID")
