"""What a task does with raw rows: tidy the ids, apply the filters, and account for each line."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basket_spark.baskets import item_rows
from basket_spark.blocks import tally
from basket_spark.errors import InputError
from basket_spark.ids import tidy
from basket_spark.inputs import names, values
from basket_spark.inputs.columns import Columns, Needs
from basket_spark.inputs.ledger import TOTALS, drop
from basket_spark.inputs.limits import MAX_BASKET_SIZE
from basket_spark.inputs.lines import NO_ITEM, Lines, Spellings
from basket_spark.inputs.reuse import origin_marks, tally_reuse
from basket_spark.inputs.times import TIME, periods
from basket_spark.kernels.arrays import coded, encode, unnest
from basket_spark.kernels.rows import group_by, merge_rows
from basket_spark.options.actions import IGNORE
from basket_spark.options.inputs import LineOptions

if TYPE_CHECKING:
    from basket_spark.inputs.conditions import Condition

EXCLUDED = "excluded: "  # a tally for each item of --exclude-items that was seen
NO_SEGMENT = "(blank)"


@dataclass(frozen=True, kw_only=True)
class Cleaner:
    """Everything that was decided about an input, in a form that travels to the tasks."""

    options: LineOptions
    needs: Needs
    columns: Columns
    types: dict[str, pa.DataType]  # of the ids in each column
    spellings: Spellings
    condition: Condition | None
    level: str | None
    by: str | None  # a column; without one, `options.by` is a period
    origins: tuple[str, ...]  # the columns that would show a reused order number
    lookup: pa.Table | None = None  # the catalogue's ids, and its columns that the filters use
    usual_case: pa.Array | None = None  # with --merge-case, the spellings to keep

    @property
    def gap(self) -> float | None:
        """The pause, in minutes, that ends a basket."""
        by_moment = self.needs.moments and self.columns.time and self.columns.basket_is_customer
        return 0 if by_moment and self.options.visit_gap is None else self.options.visit_gap

    @property
    def item_type(self) -> pa.DataType:
        """The type of the items before --level."""
        kinds = {self.types[name] for name in self.columns.items}
        return kinds.pop() if len(kinds) == 1 and self.columns.layout != "matrix" else pa.string()

    @property
    def schema(self) -> pa.Schema:
        """The columns of the baskets."""
        columns, needs = self.columns, self.needs
        plain_key = len(columns.basket) == 1 and self.gap is None
        kinds = {
            "basket": needs.basket
            and columns.basket
            and (self.types[columns.basket[0]] if plain_key else pa.string()),
            "items": pa.list_(self.types[self.level] if self.level else self.item_type),
            "customer": needs.customer and columns.customer and self.types[columns.customer],
            "time": needs.time and columns.time and TIME,
            "segment": self.options.by and pa.string(),
            "weights": needs.weights
            and (columns.rating or columns.action)
            and pa.list_(pa.float32()),
        }
        return pa.schema((n, kind) for n, kind in kinds.items() if isinstance(kind, pa.DataType))

    def clean(self, table: pa.Table) -> pa.Table:
        """The lines that count, as `group_lines` takes them."""
        columns, options = self.columns, self.options
        lines = Lines(table, columns, options, self.spellings)
        found = {"item": self._items(lines), "basket": self._keys(lines)}
        if columns.action:
            found["weight"] = self._action_weights(lines, columns.action)
        if columns.quantity:
            quantity = lines.number(columns.quantity, decimal="point")  # only its sign matters
            lines.drop("return or zero quantity", pc.less_equal(quantity, 0))
            if not columns.action:
                lines.drop_blank("blank quantity", quantity)
        if columns.rating:
            found["weight"] = lines.number(columns.rating).cast(pa.float32())
            lines.drop_blank("blank rating", found["weight"])
        self._exclude(lines, found["item"])
        if columns.time:
            found["time"] = self._times(lines, columns.time)
        if self.condition:
            lines.drop("not meeting --where", ~values.mask(self.condition.holds(lines)))
        if self.level:
            found["item"] = _item_ids(lines.raw(self.level), self.types[self.level], self.level)
            lines.drop_blank(f"without {self.level}", found["item"])
            self._exclude(lines, found["item"])
        if columns.customer:
            found["customer"] = self._key(lines, columns.customer)
        if options.by:
            found["segment"] = self._segments(lines, found.get("time"))
        wanted = {"basket", "item", *self.schema.names, *["time"] * (self.gap is not None)}
        wanted |= {"weight"} if "weights" in wanted else set()
        found = {name: column for name, column in found.items() if name in wanted}
        for name in self.origins:
            found |= origin_marks(name, lines.raw(name))
        clean = pa.table(found)
        return clean if lines.kept.all() else clean.filter(pa.array(lines.kept))

    def finish(self, baskets: pa.Table) -> pa.Table:
        """The united baskets without those that are too large, in the columns of `schema`."""
        tally_reuse(baskets, self.origins)
        sizes = np.diff(unnest(baskets["items"])[0])
        most = self.options.max_basket_size or np.inf
        if (beyond := (sizes > MAX_BASKET_SIZE) & (sizes <= most)).any():
            key = f" {baskets['basket'][int(beyond.argmax())]}" if self.columns.basket else ""
            raise InputError(
                f"The basket{key} has {sizes[beyond][0]:,} items; the limit is "
                f"{MAX_BASKET_SIZE:,}. Check --basket-col, or drop it with --max-basket-size 1000."
            )
        by_moment = self.gap is not None and self.options.visit_gap is None
        large = (_history_sizes(baskets) if by_moment and most < np.inf else sizes) > most
        if large.any():
            drop("in a basket above --max-basket-size", sizes[large].sum())
            baskets = baskets.filter(pa.array(~large))
        return baskets.select(self.schema.names)

    def is_excluded(self, ids: pa.Array) -> np.ndarray:
        """Which of these items --exclude-items names."""
        return values.mask(pc.is_in(self._comparable(ids), self._comparable(self._exclusions())))

    def _items(self, lines: Lines) -> pa.Array:
        items = _item_ids(lines.items, self.item_type, self.columns.items[0])
        if self.usual_case is not None:
            items = values.recoded(items, values.respelt(items.dictionary, self.usual_case))
        lines.drop_blank(NO_ITEM, items)
        if (lookup := self.lookup) is not None:
            rows = pc.index_in(items.dictionary, lookup.column(0)).take(items.indices)
            lines.joined = lambda name: lookup[name].combine_chunks().dictionary_encode().take(rows)
        return items

    def _keys(self, lines: Lines) -> pa.Array:
        if not self.columns.basket:
            return pa.array(lines.rows)
        parts = [self._key(lines, name) for name in self.columns.basket]
        for part in parts:
            lines.drop_blank("blank basket id", part)
            if pa.types.is_dictionary(part.type):
                totals = pc.is_in(part.dictionary, pa.array(names.TOTALS))
                if totals.true_count:
                    lines.drop(TOTALS, totals.take(part.indices))
        return reduce(_paired, parts)

    def _key(self, lines: Lines, name: str) -> pa.Array:
        return values.keys(lines.raw(name), self.types[name], name, name in self.spellings.floats)

    def _action_weights(self, lines: Lines, name: str) -> pa.Array:
        codes, words = encode(values.ids(lines.raw(name), pa.string(), name))
        lines.drop("blank action", codes < 0)
        weights, known = np.zeros(len(words) + 1, np.float32), self.options.weights_of_actions()
        actions = {word: self.options.action(word) for word in words.to_pylist()}
        for code, (word, action) in enumerate(actions.items()):
            if action is None and lines.kept[codes == code].any():
                unknown = sorted(word for word, action in actions.items() if action is None)
                raise InputError(
                    f"The column {name!r} has actions that are not known: "
                    f"{names.listing(unknown, 10)}. Say for each which of {', '.join(known)} or "
                    f"{IGNORE} it is, as in --actions '{unknown[0]}=view'. If the column holds "
                    "no actions: --action-col none"
                )
            weights[code] = known.get(action or IGNORE, 0)
            if not (weights[code] > 0 if self.needs.weights else action == "purchase"):
                lines.drop(f"action {word}", codes == code)
        weights = weights[codes]
        if self.columns.search:
            searched = values.flags(lines.raw(self.columns.search)).to_numpy() != 0  # or a query
            weights += np.float32(self.options.search_bonus) * searched
        return pa.array(weights)

    def _exclude(self, lines: Lines, items: pa.Array) -> None:
        if not self.options.exclude_items:
            return
        codes, ids = encode(items)
        listed, found = self._exclusions(), self.is_excluded(ids)
        seen = pc.is_in(self._comparable(listed), self._comparable(ids.filter(pa.array(found))))
        for item in listed.filter(seen).to_pylist():
            tally(EXCLUDED + item, 1)
        lines.drop("excluded item", np.append(found, False)[codes])

    def _exclusions(self) -> pa.Array:
        return pa.array(map(tidy, self.options.excluded()), pa.string())

    def _comparable(self, ids: pa.Array) -> pa.Array:
        spelt = ids.cast(pa.string())
        return pc.utf8_lower(spelt) if self.options.merge_case else spelt

    def _times(self, lines: Lines, name: str) -> pa.Array:
        moments, (since, until) = lines.time(name), self.options.period()
        if self.columns.clock:
            moments = pc.add(moments, lines.clock(self.columns.clock))
        if since or until or self.gap is not None:
            lines.drop_blank("blank time", moments)
        if since:
            lines.drop("before --since", pc.less(moments, pa.scalar(since, TIME)))
        if until:
            lines.drop("after --until", pc.greater(moments, pa.scalar(until, TIME)))
        return moments

    def _segments(self, lines: Lines, moments: pa.Array | None) -> pa.Array:
        if self.by:
            labels = values.ids(lines.raw(self.by), pa.string(), self.by)
        else:
            labels = periods(moments, self.options.by or "")
        known = pa.concat_arrays([labels.dictionary, pa.array([NO_SEGMENT])])
        return coded(labels.indices.fill_null(len(known) - 1), known)


def _item_ids(column: pa.Array, kind: pa.DataType, name: str) -> pa.DictionaryArray:
    """Ids as baskets hold them: integers are a dictionary too."""
    return values.ids(column, kind, name).dictionary_encode()


def _history_sizes(moments: pa.Table) -> np.ndarray:
    """For each moment, the distinct items of its customer, all of whose moments are here."""
    (customer, customers), (offsets, codes, ids) = encode(moments["customer"]), item_rows(moments)
    ends = merge_rows(offsets, codes, *group_by(customer, len(customers)), len(ids))[0]
    return np.diff(ends)[customer]


def _paired(first: pa.Array, second: pa.Array) -> pa.Array:
    """One key of text from two. Bars in the second are escaped, so no two pairs look alike."""
    (left, left_ids), (right, right_ids) = encode(first), encode(second)
    width = max(1, len(right_ids))
    pairs = pa.array(left * np.int64(width) + right, mask=(left < 0) | (right < 0))
    pairs = pairs.dictionary_encode()
    left, right = np.divmod(pairs.dictionary.to_numpy(), width)
    escaped = pc.replace_substring(values.texts(right_ids), "|", "\\|")
    keys = pc.binary_join_element_wise(
        values.texts(left_ids).take(left), escaped.take(right), " | "
    )
    return coded(pairs.indices, keys)
