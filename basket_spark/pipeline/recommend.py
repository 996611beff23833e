"""The verb `recommend`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from basket_spark import terminal
from basket_spark.errors import InputError
from basket_spark.options.publish import is_redis
from basket_spark.options.serving import FilterOptions, RecommendOptions, SourceOptions
from basket_spark.options.verbs import Settings
from basket_spark.pipeline.folders import opened
from basket_spark.recommend.model import Items, Source, id_text
from basket_spark.recommend.recommender import Recommender
from basket_spark.serving.lists import read_filters
from basket_spark.storage.redis_source import RedisSource
from basket_spark.storage.saved_model import read_model


def main(settings: Settings) -> None:
    """Print one list, or write every customer's."""
    url, ask = settings[SourceOptions].source, settings[RecommendOptions]
    if ask.all:
        if is_redis(url):
            raise InputError("--all writes its table into a run folder, so give one, not Redis.")
        from basket_spark.pipeline.recommend_all import write_all

        write_all(settings)
        return
    source = _source(url, history=ask.customer is not None or ask.audience)
    visit = source.visit(ask.customer and id_text(ask.customer))
    items = visit.model.items
    if ask.customer is not None and not (len(visit.history) or visit.events):
        terminal.note(f"The model has no history for the customer {ask.customer!r}.")
    recommender = Recommender(source).restricted(**read_filters(settings[FilterOptions], items))
    results = _answer(recommender, ask, items)
    subject = "customer" if ask.audience or ask.similar_customers else "item"
    if ask.json:
        print(json.dumps({f"{subject}s": [result._asdict() for result in results]}))
    else:
        _print(subject, results, items)


def _source(url: str, history: bool) -> Source:
    if is_redis(url):
        return RedisSource(url)
    with opened(url) as folder:
        return folder.consistently("train", partial(read_model, history=history))


def _answer(recommender: Recommender, ask: RecommendOptions, items: Items) -> Sequence[Any]:
    cart = _split(ask.cart, items) + ([] if ask.item is None else [ask.item])
    if unknown := [repr(item) for item in cart if items.code(item) < 0]:
        terminal.note(f"The model does not know the item {', '.join(unknown)}.")
    if ask.audience:
        return recommender.audience(cart[0], ask.length, repeats=ask.repeats)
    if ask.similar_customers and ask.customer is not None:
        return recommender.similar_customers(ask.customer, ask.length)
    if ask.rerank:
        return recommender.rerank(_split(ask.rerank, items), ask.customer, cart=cart, k=ask.k)
    return recommender.for_cart(cart, ask.length, ask.customer, repeats=ask.repeats, kind=ask.kind)


def _split(values: Sequence[str], items: Items) -> list[str]:
    """The items of a repeatable flag. Commas part them too, unless the whole is an item's id."""
    lists = ([value] if items.code(value) >= 0 else value.split(",") for value in values)
    return [item for found in lists for item in found if item.strip()]


def _print(subject: str, results: Sequence[Any], items: Items) -> None:
    named = subject == "item" and "name" in items.table.schema.names
    rows = []
    for who, score, source, because in results:
        reasons = ", ".join(items.name(item) or str(item) for item in because)
        rows.append([str(who), *[items.name(who)] * named, f"{score:.4g}", source, reasons])
    terminal.table([subject, *["name"] * named, "score", "source", "because"], rows)
