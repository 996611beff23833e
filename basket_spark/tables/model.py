"""The tables that `train` and `evaluate` write."""

from basket_spark.tables.schema import FLOAT, INT, TEXT, Column, Table

SOURCES = ("baskets", "borrowed", "text")  # of the rows of `neighbors`
BASELINE = "best_sellers"  # the method in `metrics` that the others are held against

NEIGHBORS = Table(
    "neighbors",
    "train",
    "One row per item, kind and rank",
    ("item", "kind"),
    (
        Column("item", "item", "The id of the item looked at"),
        Column("kind", TEXT, "together: bought with the item; similar: an alternative to it"),
        Column("neighbor", "item", "The id of the item to recommend"),
        Column("score", FLOAT, "Strength of the link, above 0, on the scale of the method"),
        Column("rank", INT, "1 for the best neighbor of this item and kind; ties break by id"),
        Column("source", TEXT, "baskets, text, or borrowed (from the item's text neighbors)"),
        Column("item_name", TEXT, "The name of the item", True),
        Column("neighbor_name", TEXT, "The name of the neighbor", True),
        Column("item_category", TEXT, "The category of the item", True),
        Column("neighbor_category", TEXT, "The category of the neighbor", True),
    ),
)

POPULAR = Table(
    "popular",
    "train",
    "One row per item that was sold or is in the catalogue",
    ("item",),
    (
        Column("item", "item", "The item's id"),
        Column("name", TEXT, "The item's name", True),
        Column("category", TEXT, "The item's category", True),
        Column("count", INT, "Baskets that hold the item; 0 if it is only in the catalogue"),
        Column("score", FLOAT, "Share of recent baskets that hold the item, 0 to 1"),
        Column("rank", INT, "1 for the best-seller by score; ties break by id"),
        Column("mean_rating", FLOAT, "Its mean rating, pulled toward the mean of all", True),
    ),
)

HISTORY = Table(
    "history",
    "train",
    "One row per known customer and item that they have had",
    ("customer",),
    (
        Column("customer", "customer", "The customer's id"),
        Column("item", "item", "The item's id"),
        Column("weight", FLOAT, "Sum over their baskets of the action's weight, decayed by age"),
        Column("rating", FLOAT, "Their rating of the item; the highest, if several", True),
    ),
)

METRICS = Table(
    "metrics",
    "evaluate",
    "One row per method, task and metric",
    ("method", "task"),
    (
        Column("method", TEXT, "The method tested; best_sellers is the baseline"),
        Column("task", TEXT, "product_page, cart, cart_with_history, next_basket or rating"),
        Column("metric", TEXT, "hit_rate, ndcg, mrr, coverage or rmse"),
        Column("k", INT, "Length of the lists that were judged"),
        Column("value", FLOAT, "The metric over all cases"),
        Column("low", FLOAT, "Lower end of the value's 95% interval; null for coverage"),
        Column("high", FLOAT, "Upper end of the value's 95% interval; null for coverage"),
        Column("cases", INT, "Test cases, the same for every method"),
        Column("baseline", FLOAT, "The value of best_sellers (for rmse: of each item's mean)"),
        Column("gain_low", FLOAT, "Lower end of the paired 95% interval of value - baseline"),
        Column("gain_high", FLOAT, "Upper end of the paired 95% interval of value - baseline"),
        Column("verdict", TEXT, "better, no better or worse than the baseline, by that interval"),
    ),
)
