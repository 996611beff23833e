"""Small models as the tables of `train`, made without Spark."""

import time

import numpy as np
import pyarrow as pa

from basket_spark import Recommender
from basket_spark.recommend.memory import MemoryModel
from basket_spark.storage.run_folder import RunFolder
from basket_spark.tables.model import HISTORY, NEIGHBORS

ODD = ["a/b:c d", "茶 *?[x]", "café", "007", "7", "x,y"]


def tables(popular, links, history, entry=None):
    """A model from rows. `popular`: (item, category, count), best first.

    `links`: (item, kind, neighbor, score, source).
    `history`: (customer, item, weight), with or without a rating after it.
    """
    ids, categories, counts = zip(*popular, strict=True)
    item = pa.array(ids).type
    customer = pa.array([row[0] for row in history]).type if history else pa.string()
    ranked, seen = [], {}
    for anchor, kind, neighbor, score, source in sorted(links, key=lambda row: (-row[3], row[2])):
        seen[anchor, kind] = seen.get((anchor, kind), 0) + 1
        ranked.append((anchor, kind, neighbor, score, seen[anchor, kind], source))
    rated = ["rating"] if history and len(history[0]) > 3 else []
    return {
        "popular": pa.table(
            {
                "item": ids,
                "name": [f"The {one}" for one in ids],
                "category": pa.array(categories, pa.string()),
                "count": counts,
                "score": np.array(counts) / 1000,
                "rank": np.arange(len(ids)) + 1,
            }
        ),
        "neighbors": _table(NEIGHBORS.schema(item=item), ranked),
        "history": _table(HISTORY.schema(rated, item=item, customer=customer), history),
        "model": entry or {},
    }


def grocery(scale=1.0):
    """A shop small enough to work its answers out by hand."""
    popular = [
        ("milk", "dairy", 90),
        ("bread", "bakery", 80),
        ("eggs", "dairy", 70),
        ("sugar", "baking", 60),
        ("flour", "baking", 50),
        ("butter", "dairy", 40),
        ("yeast", "baking", 30),
        ("jam", None, 20),
        *((item, "odd", 10 - place) for place, item in enumerate(ODD)),
        ("spelt", "baking", 0),
        ("mystery", None, 0),
    ]
    together = {
        "flour": {"sugar": 0.9, "yeast": 0.6, "eggs": 0.5, "butter": 0.2},
        "sugar": {"flour": 0.8, "eggs": 0.45, "jam": 0.1},
        "bread": {"jam": 0.7, "butter": 0.6},
        "milk": {"bread": 0.3},
        **{item: {ODD[place - 1]: 0.5} for place, item in enumerate(ODD)},
    }
    links = [
        (item, "together", neighbor, score * scale, "baskets")
        for item, row in together.items()
        for neighbor, score in row.items()
    ]
    links += [
        ("spelt", "together", "yeast", 0.3, "borrowed"),
        ("spelt", "similar", "flour", 0.7, "text"),
    ]
    history = [
        ("ann", "bread", 5.0),
        ("ann", "milk", 2.0),
        ("bob", "bread", 1.0),
        ("bob", "milk", 1.0),
        ("cy", "sugar", 3.0),
        ("cy", "yeast", 1.0),
        ("dee", "flour", 1.0),
        ("ü/:*", "milk", 1.0),
    ]
    return tables(popular, links, history)


def random_shop(seed, items=40, links=8, customers=12):
    """Integer ids, many tied scores, and items without category, sales or neighbors."""
    random = np.random.default_rng(seed)
    ids = random.choice(50 * items, items, replace=False).tolist()
    rows = [(i, [*"abcd", None][random.integers(5)], int(random.integers(6))) for i in ids]
    pairs = [
        (item, kind, ids[other], float(random.integers(1, 9) / 7), source)
        for item in ids
        for kind, source in (("together", "baskets"), ("similar", "text"))
        for other in random.choice(items, random.integers(links), replace=False)
        if ids[other] != item
    ]
    history = [
        (customer, ids[item], float(random.integers(1, 9) / 3))
        for customer in range(customers)
        for item in random.choice(items, random.integers(1, 9), replace=False)
    ]
    return tables(sorted(rows, key=lambda row: (-row[2], row[0])), pairs, history)


def recommender(neighbors, popular, history=None, model=None):
    """A recommender over a model's tables."""
    return Recommender(MemoryModel(neighbors, popular, history, model))


def save(path, model, **facts):
    """Write the model as the `train` run of a folder."""
    with RunFolder(path).replace("train", overwrite=True) as run:
        for name in ("neighbors", "popular", "history"):
            if model[name] is not None:
                run.write(name, model[name])
        run.commit({"model": model["model"], **facts})
    return path


def names(results):
    """The items of a list, or of an HTTP answer."""
    if hasattr(results, "json"):
        assert results.status_code == 200, results.text
        return [entry["item"] for entry in results.json()["items"]]
    return [result.item for result in results]


def eventually(condition):
    """Wait for something that another process or thread is about to bring about."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def _table(schema, rows):
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
