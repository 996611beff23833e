"""The mining functions for Python: DataFrames in, DataFrames out, on the caller's session."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from basket_spark.baskets import compact, keyed_rows
from basket_spark.blocks import Blocks, gather
from basket_spark.errors import InputError
from basket_spark.inputs.frames import pack_baskets
from basket_spark.mining.find import advice, find_itemsets
from basket_spark.mining.itemsets import Itemsets, itemsets_output, packed
from basket_spark.mining.lattice import incomplete
from basket_spark.mining.pairs import pairs_output
from basket_spark.mining.rules import rules_output
from basket_spark.options.mining import MineOptions
from basket_spark.vocabulary import Vocabulary

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# A result holds its itemsets, whose cache would else be dropped and the mining done again.
_made_from: WeakKeyDictionary[DataFrame, DataFrame] = WeakKeyDictionary()
# The packed form of a frame that `frequent_itemsets` returned spares a trip through rows.
_mined: WeakKeyDictionary[DataFrame, Itemsets] = WeakKeyDictionary()


def frequent_itemsets(
    baskets: DataFrame,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    max_length: int | None = MineOptions.max_length,
    max_itemsets: int = MineOptions.max_itemsets,
    engine: str = MineOptions.engine,
    flag_closed: bool = False,
) -> DataFrame:
    """One row per frequent itemset of the baskets' `items` arrays, by `segment` if they have one.

    Thresholds are inclusive. With none given one is chosen from the data, and a warning names it.
    `max_length=None` is no limit. The call mines at once, so that more than `max_itemsets` raises
    `InputError` here. The result stays cached for as long as you hold the returned frame.
    """
    options = MineOptions.pick(locals())
    packed_baskets = pack_baskets(baskets, ("segment",))
    try:
        found = find_itemsets(packed_baskets, options)
        if packed_baskets.size and not found.sizes.items:
            warnings.warn(
                f"No item is that frequent. {advice(packed_baskets, options)}", stacklevel=2
            )
        elif packed_baskets.size and found.options != options:
            count = found.options.min_count or 0
            support = count / packed_baskets.count
            warnings.warn(f"Chose min_count={count}, a support of {support:.3g}.", stacklevel=2)
    finally:
        packed_baskets.release()
    itemsets = replace(found.itemsets, blocks=found.itemsets.blocks.lasting())
    flags = ("closed", "maximal") if flag_closed else ()
    frame = itemsets_output(itemsets, flags).frame(itemsets.held)
    _mined[frame] = itemsets
    return frame


def association_rules(
    itemsets: DataFrame,
    *,
    min_confidence: float = MineOptions.min_confidence,
    flag_redundant: bool = False,
    basket_count: int | None = None,
) -> DataFrame:
    """One row per rule with one consequent and at least `min_confidence`. One shuffle.

    `itemsets` is the whole result of `frequent_itemsets`, or MLlib's `freqItemsets` together with
    `basket_count`, the number of baskets that it was fitted on.
    """
    options = MineOptions.pick(locals())
    found = _unpack(itemsets, basket_count)
    rules = rules_output(found, options.min_confidence, flag_redundant).frame()
    _made_from[rules] = itemsets
    return rules


def pair_stats(itemsets: DataFrame, *, basket_count: int | None = None) -> DataFrame:
    """One row per ordered pair of items, so two a pair, with every measure. No shuffle.

    Takes the same `itemsets` as `association_rules`, of which it needs the sizes 1 and 2.
    """
    pairs = pairs_output(_unpack(itemsets, basket_count, longest=2)).frame()
    _made_from[pairs] = itemsets
    return pairs


def _unpack(frame: DataFrame, basket_count: int | None, longest: int | None = None) -> Itemsets:
    """Pack a frame of itemsets. Its single items, which come to the driver, are the vocabulary."""
    from pyspark.sql import functions as F
    from pyspark.sql.pandas.types import to_arrow_type

    if frame in _mined and basket_count is None:
        return _mined[frame]
    counted = next((name for name in ("count", "freq") if name in frame.columns), None)
    if counted is None or "items" not in frame.columns:
        columns = ", ".join(frame.columns)
        raise InputError(f"Itemsets need the columns items and count (or freq), not: {columns}.")
    if basket_count is None and "basket_count" not in frame.columns:
        raise InputError(
            "These itemsets lack the number of baskets. Pass basket_count=baskets.count()."
        )
    segment = ["segment"] if "segment" in frame.columns else []
    total = F.col("basket_count") if basket_count is None else F.lit(basket_count)
    count, size = F.col(counted).cast("long").alias("count"), F.size("items")
    singles = frame.where(size == 1).select(
        *segment, F.col("items")[0].alias("item"), count, total.cast("long").alias("basket_count")
    )
    schema = pa.schema((field.name, to_arrow_type(field.dataType)) for field in singles.schema)
    collected = Blocks.scan(singles).map_partitions(gather).collect()
    items = pa.concat_tables([table.cast(schema) for table in collected] or [schema.empty_table()])
    if np.any(items["count"].to_numpy() > items["basket_count"].to_numpy()):
        raise InputError(
            f"basket_count is {basket_count}, but an item is in more baskets than that."
        )
    if not len(items) and not frame.isEmpty():
        raise incomplete()
    vocabulary = Vocabulary.by_id(items)
    if len(np.unique(vocabulary.codes(items))) < len(items):
        raise InputError(
            "An itemset is listed twice. Pass the itemsets of one run, with any `segment` column."
        )

    def pack(table: pa.Table) -> pa.Table:
        offsets, local, keys = keyed_rows(compact(table))
        codes = vocabulary.codes(keys)
        if (codes < 0).any():
            raise incomplete()
        return packed((offsets, local), table["count"].to_numpy(), codes, len(vocabulary))

    wanted = frame.where(size.between(1, longest) if longest else size > 0)
    blocks = Blocks.scan(wanted.select(*segment, "items", count))
    blocks = blocks.map_partitions(lambda tables: gather(tables, 8 << 20)).map(pack)
    return Itemsets(blocks, vocabulary, len(items) if longest else frame.count())
