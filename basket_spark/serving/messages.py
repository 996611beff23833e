"""What the HTTP API takes and gives, with its limits. The OpenAPI pages come from here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from basket_spark.options.serving import KINDS, MAX_K, USUAL_K
from basket_spark.recommend.filters import Filters
from basket_spark.recommend.model import id_text

MAX_BODY = 1 << 20
MAX_CART = 2000
MAX_EVENTS = 1000
MAX_ID = 1000


def _blank_as_none(value: Any) -> str | None:
    return None if value is None else id_text(value) or None


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


Name = Annotated[str, Field(min_length=1, max_length=MAX_ID), BeforeValidator(id_text)]
Visitor = Annotated[
    Annotated[str, Field(max_length=MAX_ID)] | None, BeforeValidator(_blank_as_none)
]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Ids = Annotated[list[str | int], BeforeValidator(_as_list)]
Cart = Annotated[list[str | int], Field(max_length=MAX_CART), BeforeValidator(_as_list)]
K = Annotated[int, Field(ge=1, le=MAX_K, description="Length of the list")]


def _several(name: str, description: str) -> Any:
    """A list that is `name=A&name=B` in a query, and may have the plural name in JSON."""
    names = AliasChoices(name, name + "s")
    return Field(default_factory=list, validation_alias=names, description=description)


class Message(BaseModel):
    """A request. An unknown field is an error, since a misspelt filter would filter nothing."""

    model_config = ConfigDict(extra="forbid")

    @property
    def private(self) -> bool:
        """Whether it names a visitor."""
        return False


class FromVisitor(Message):
    """A request that may name a visitor."""

    customer: Visitor = Field(None, description="A customer's id")
    session: Visitor = Field(None, description="An anonymous visitor's id")

    @property
    def private(self) -> bool:
        return self.customer is not None or self.session is not None


class Filtered(FromVisitor):
    """A request for a list of items."""

    item: Cart = _several("item", "The item on the page, or each item of the cart")
    block: Ids = Field(default_factory=list, description="Never show these")
    in_stock: Ids | None = Field(None, description="Show only these")
    pin: Cart = _several("pin", "Show these first")
    per_category: int | None = Field(None, ge=1, description="Most results from one category")
    other_categories: bool = Field(False, description="Nothing from the categories of `item`")

    def filters(self) -> Filters:
        """Those that the request sets."""
        filters: Any = {} if self.in_stock is None else {"in_stock": self.in_stock}
        values = (self.block, self.pin, self.per_category, self.other_categories)
        names = ("block", "pins", "per_category", "other_categories")
        filters.update((name, value) for name, value in zip(names, values, strict=True) if value)
        return filters


class Recommendations(Filtered):
    """For an item, a cart, a visitor, or a visitor's cart."""

    k: K = USUAL_K
    kind: Literal[KINDS] = "together"  # type: ignore[valid-type]
    repeats: bool | None = Field(None, description="Allow items that the customer has had")


class Rerank(Filtered):
    """A list to put in order for a visitor or a cart."""

    candidate: Cart = _several("candidate", "The items to order, such as search results")
    k: K | None = None


class Audience(Message):
    """The customers likely to want an item."""

    item: Name
    k: K = USUAL_K
    repeats: bool | None = Field(None, description="Include customers who have had the item")


class Customer(Message):
    """One customer."""

    customer: Name


class SimilarCustomers(Customer):
    """The customers most like one."""

    k: K = USUAL_K


class Rating(Customer):
    """A customer and an item."""

    item: Name


class Merge(Customer):
    """A session that has turned out to be a customer's."""

    session: Name


class Event(FromVisitor):
    """One action of a visitor."""

    item: Name
    action: str = Field("view", max_length=MAX_ID, description="view, wishlist, cart or purchase")
    search: bool = Field(False, description="Whether the visitor came to the item by search")
    id: Name | None = Field(None, description="Makes it safe to send the event again")

    @model_validator(mode="after")
    def _has_visitor(self) -> Self:
        if not self.private:
            raise ValueError("An event needs a `customer` or a `session`.")
        return self


class Events(Message):
    """Several events. A lone event, or a bare list of them, is accepted too."""

    events: list[Event] = Field(min_length=1, max_length=MAX_EVENTS)

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, body: Any) -> Any:
        return body if isinstance(body, dict) and "events" in body else {"events": _as_list(body)}


class Stock(Message):
    """Changes of stock. Items that are not named stay as they are."""

    in_stock: Names = Field(default_factory=list, description="Available again")
    out_of_stock: Names = Field(default_factory=list, description="Not to be shown")

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        for item in set(self.in_stock) & set(self.out_of_stock):
            raise ValueError(f"{item!r} is both in stock and out of stock.")
        return self


class Result(BaseModel):
    """Why something is in a list."""

    score: float
    source: str
    because: list[str | int] = Field(description="Up to three of the items behind it")


class ItemResult(Result):
    """An item to show."""

    item: str | int


class CustomerResult(Result):
    """A customer."""

    customer: str | int


class ItemList(BaseModel):
    """Items, best first."""

    items: list[ItemResult]
    run_id: str = Field(description="The `train` run that the whole answer comes from")
    arm: str | None = Field(None, description="In a conversion test: model or best_sellers")


class CustomerList(BaseModel):
    """Customers, best first."""

    customers: list[CustomerResult]


def records(results: Iterable[Any]) -> list[dict[str, Any]]:
    """A recommender's results as JSON objects."""
    return [result._asdict() for result in results]
