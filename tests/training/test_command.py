"""The verbs `train` and `evaluate`, from a file to the tables of a run folder."""

import json
from collections import Counter

import pandas as pd
import pytest

from basket_spark import InputError, Recommender, similar_items

CATALOG = """sku,name,category
i0,oat milk,dairy
i4,rye bread,bakery
i8,green tea,drinks
new,oat milk barista,dairy
odd,hammer,tools
"""


def write_lines(path, rows):
    lines = pd.DataFrame(rows).rename_axis("order_id").explode("items").drop(columns="weights")
    names = {"items": "sku", "customer": "customer_id", "time": "date"}
    lines.rename(columns=names).to_csv(path)
    return path


def succeed(cli, *args):
    done = cli(*args)
    assert done.code == 0, done.err
    return done.out


@pytest.mark.core
def test_train_writes_a_model_in_which_a_new_item_borrows_its_neighbors(cli, shop, tmp_path):
    rows, out = shop(1500), tmp_path / "run"
    (tmp_path / "products.csv").write_text(CATALOG)
    orders = write_lines(tmp_path / "orders.csv", rows)
    succeed(cli, "train", orders, "--out", out, "--catalog", tmp_path / "products.csv")
    neighbors, popular, history = (
        pd.read_parquet(out / name) for name in ("neighbors", "popular", "history")
    )

    own = {key: group.sort_values("rank") for key, group in neighbors.groupby(["item", "source"])}
    assert {item for item, source in own if source == "borrowed"} == {"new"}
    alike, lent, borrowed = own["new", "text"], own["i0", "baskets"][:20], own["new", "borrowed"]
    assert alike[["kind", "neighbor", "neighbor_name"]].values.tolist() == [
        ["similar", "i0", "oat milk"]
    ]
    assert list(borrowed.neighbor) == list(lent.neighbor)
    assert list(borrowed.score) == pytest.approx(list(lent.score * alike.score.item() / 3))
    assert set(lent.neighbor[:4]) == {"i1", "i2", "i3", "i40"}

    newest = max(row["time"] for row in rows)
    recent, had, total = Counter(), Counter(), 0
    for row in rows:
        age = (newest - row["time"]).total_seconds() / 86400
        total += 0.5 ** (age / 14)
        recent.update(dict.fromkeys(row["items"], 0.5 ** (age / 14)))
        had.update({(row["customer"], item): 0.5 ** (age / 90) for item in row["items"]})
    shares = {item: weight / total for item, weight in recent.items()} | {"new": 0, "odd": 0}
    assert popular.set_index("item").score.to_dict() == pytest.approx(shares, abs=1e-7)
    assert list(popular.sort_values("rank").item) == sorted(shares, key=lambda i: (-shares[i], i))
    assert history.set_index(["customer", "item"]).weight.to_dict() == pytest.approx(had)

    model = json.loads((out / "train.json").read_text())["model"]
    assert (model["method"], model["repeats"], model["as_of"]) == (
        "ridge",
        True,
        newest.isoformat(),
    )
    first = Recommender.load(out).for_item("new")[0]
    assert (first.item, first.source) == (lent.neighbor.iloc[0], "borrowed")


def test_in_a_log_the_strongest_action_counts(cli, tmp_path):
    events = [("u", "a", "view", day) for day in range(1, 9)]
    events += [("u", "b", "view", 7), ("u", "b", "purchase", 8), ("v", "b", "cart", 8)]
    events += [("v", "c", "view", 8)]
    lines = [f"{user},{item},{action},2024-01-0{day}" for user, item, action, day in events]
    (tmp_path / "log.csv").write_text("\n".join(["user_id,item_id,event_type,date", *lines]))
    succeed(cli, "train", tmp_path / "log.csv", "--out", tmp_path / "run", "--method", "count")

    history = pd.read_parquet(tmp_path / "run" / "history").set_index(["customer", "item"])
    assert history.weight.to_dict() == pytest.approx(
        {("u", "a"): 1 / 5, ("u", "b"): 1, ("v", "b"): 3 / 5, ("v", "c"): 1 / 5}
    )
    neighbors = pd.read_parquet(tmp_path / "run" / "neighbors").query("item == 'b'")
    assert neighbors.set_index("neighbor").score.to_dict() == pytest.approx(
        {"a": 5 / 25, "c": 3 / 25}
    )


def test_ratings_give_the_correlations_that_pandas_finds(cli, data, tmp_path):
    source, out = data / "movielens" / "ratings.csv", tmp_path / "run"
    flags = ["--method", "pearson", "--min-pair-count", 50, "--k", 5]
    succeed(cli, "train", source, "--out", out, *flags)

    ratings = pd.read_csv(source, dtype={"movieId": str})
    stars = ratings.pivot(index="userId", columns="movieId", values="rating")
    expected = stars.dropna(axis=1, thresh=50).corr(min_periods=50)["1"].drop("1").nlargest(5)
    found = pd.read_parquet(out / "neighbors").query("item == '1'").set_index("neighbor").score
    assert found.to_dict() == pytest.approx(expected.to_dict())
    assert sorted(pd.read_parquet(out / "history").rating) == sorted(ratings.rating)
    mean = pd.read_parquet(out / "popular").set_index("item").mean_rating["1"]
    assert mean == pytest.approx(stars["1"].mean(), abs=0.01)
    assert not json.loads((out / "train.json").read_text())["model"]["repeats"]


def test_a_log_is_split_by_the_time_of_each_event(cli, tmp_path):
    # Every customer is active on both sides of the cut, and x meets y only after it.
    days = {"a": "01-01", "b": "01-02", "x": "03-01", "y": "03-02"}
    lines = [f"u{n},{item},view,2024-{day}" for n in range(9) for item, day in days.items()]
    (tmp_path / "log.csv").write_text("\n".join(["user_id,item_id,event_type,date", *lines]))
    flags = ["--out", tmp_path / "run", "--test-days", 9, "--against", "none"]
    said = succeed(cli, "evaluate", tmp_path / "log.csv", *flags)

    carts = pd.read_parquet(tmp_path / "run" / "metrics").query(
        "task == 'cart' and metric == 'mrr'"
    )
    assert (set(carts.value), set(carts.cases)) == ({0}, {18})
    assert "ridge is no better than best-sellers" in said


def test_auto_chooses_on_one_period_and_reports_on_a_later_one(cli, shop, tmp_path):
    orders, out = write_lines(tmp_path / "orders.csv", shop(1000)), tmp_path / "run"
    said = succeed(cli, "evaluate", orders, "--out", out, "--method", "auto", "--against", "none")

    manifest = json.loads((out / "evaluate.json").read_text())
    test, validation = manifest["split"], manifest["validation"]["split"]
    assert validation["test_after"] < test["test_after"]
    assert validation["train_baskets"] + validation["test_baskets"] == test["train_baskets"]
    best = max(manifest["validation"]["tried"], key=lambda tried: tried["ndcg"])
    assert manifest["models"]["auto"]["method"] == best["method"]
    assert set(pd.read_parquet(out / "metrics").method) == {"auto", "best_sellers"}
    assert "auto is better than best-sellers" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "pearson"}, "compares ratings, and the input has none"),
        ({"half_life": 30}, "needs the baskets' times"),
        ({"method": "cosin"}, "one of ridge, rp3beta, cosine"),
    ],
)
def test_settings_that_the_input_cannot_serve_are_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        similar_items(frame([{"items": ["a", "b"]}]), **options)


def test_no_baskets_give_no_neighbors(frame):
    assert similar_items(frame([], "time", "weights")).collect() == []


def test_train_says_when_it_cuts_a_long_basket(cli, tmp_path):
    rows = [f"{order},i{item}" for order, size in enumerate((3, 8, 2)) for item in range(size)]
    (tmp_path / "orders.csv").write_text("\n".join(["order_id,sku", *rows]))
    flags = "--out", tmp_path / "run", "--method", "count", "--max-basket", 5
    assert "largest basket has 8 items" in succeed(cli, "train", tmp_path / "orders.csv", *flags)


@pytest.mark.parametrize("catalogued", [True, False])
def test_an_item_that_where_rules_out_is_never_recommended(cli, tmp_path, catalogued):
    sold = [("milk", "oat milk", "dairy"), ("bread", "oat bread", "bakery")]
    sold += [("wine", "oat wine", "alcohol")]
    lines = [f"{order},{','.join(item)}\n" for order in range(5) for item in sold]
    (tmp_path / "orders.csv").write_text("order_id,sku,description,category\n" + "".join(lines))
    known = [*sold, ("new", "oat cream", "dairy"), ("beer", "oat beer", "alcohol")]
    (tmp_path / "products.csv").write_text("sku,name,category\n" + "\n".join(map(",".join, known)))
    flags = ["--where", "category != 'alcohol'", "--out", tmp_path / "run"]
    flags += ["--catalog", tmp_path / "products.csv"] * catalogued
    succeed(cli, "train", tmp_path / "orders.csv", *flags)

    store, others = Recommender.load(tmp_path / "run"), {"bread", *["new"] * catalogued}
    for kind in ("together", "similar"):
        assert {one.item for one in store.for_item("milk", kind=kind)} == others
