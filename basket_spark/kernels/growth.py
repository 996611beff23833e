"""FP-Growth (Han, Pei and Yin, 2000) on baskets that fit in memory.

All rows list their items in ascending order. The pattern base of an item is what precedes it in the
rows that hold it. Counting that base gives the item's frequent extensions, and cutting the base
down to those gives a smaller problem of the same kind. A conditional FP-tree is held as its
distinct paths with their weights, in flat arrays, which scan faster than linked nodes.
"""

from typing import NamedTuple

import numpy as np

from basket_spark.kernels.jit import kernel
from basket_spark.kernels.prefetch import prefetch
from basket_spark.kernels.rows import prefixes

NEVER = 2**62  # a threshold that no count reaches
_AHEAD = 16  # rows


class Quota(NamedTuple):
    """A threshold that climbs a ladder of counts so that at most `size` itemsets meet it.

    Every itemset that meets the final threshold is found. The ladder ends in `NEVER`.
    """

    ladder: np.ndarray
    size: int
    found: np.ndarray  # itemsets on each rung
    state: np.ndarray  # the current rung, and the itemsets on or above it


class Tree(NamedTuple):
    """Itemsets as nodes: each is its parent's itemset (-1: the empty set) with one more item."""

    parents: np.ndarray
    items: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray


def new_quota(ladder: list[int], size: int) -> Quota:
    """A quota on the lowest of these ascending thresholds."""
    rungs = np.array([*ladder, NEVER], np.int64)
    return Quota(rungs, size, np.zeros(len(rungs), np.int64), np.zeros(2, np.int64))


@kernel
def admit(quota: Quota, count: int | np.int64) -> int:
    """Count one more itemset, which meets the threshold. Returns the threshold from now on."""
    rung = quota.state[0]
    while quota.ladder[rung + 1] <= count:
        rung += 1
    quota.found[rung] += 1
    quota.state[1] += 1
    while quota.state[1] > quota.size:
        quota.state[1] -= quota.found[quota.state[0]]
        quota.state[0] += 1
    return quota.ladder[quota.state[0]]


@kernel
def grow(
    offsets: np.ndarray,
    values: np.ndarray,
    owned: np.ndarray,
    min_counts: np.ndarray,
    max_length: int,
    quota: Quota,
) -> Tree:
    """The frequent itemsets whose last item is one of `owned`.

    `min_counts` has a threshold for every item, the same for items that share a row.
    """
    labels = np.full(len(min_counts), -1, np.int32)
    for place in range(len(owned)):
        labels[owned[place]] = place
    starts, spans = prefixes(
        offsets, values, np.full(len(offsets) - 1, 1, np.int32), labels, len(owned)
    )
    totals = np.zeros(len(min_counts), np.int32)
    met = np.empty(len(min_counts) + 1, np.int32)

    # A frame holds a pattern base: rows, their index, the item behind each value, and the range
    # of labels left to extend `node` by. Its `certain` items are in all of the node's baskets.
    names = np.arange(len(min_counts), dtype=np.int32)
    frames = [(values, starts, spans, names, owned, owned[:0], -1)]
    cursors = [0]
    nodes = [(np.int32(0), np.int32(0), np.int32(0), np.int32(0))][:0]
    floor, least = 0, quota.ladder[quota.state[0]]
    while frames:
        values, starts, spans, names, members, certain, parent = frames[-1]
        place = cursors[-1]
        if place == len(members):
            # A certain item joins every itemset below the node, and leaves its count as it is.
            for item in certain:
                for node in range(parent, len(nodes)):
                    _, _, count, size = nodes[node]
                    if size < max_length and count >= least:
                        nodes.append((np.int32(node), item, count, np.int32(size + 1)))
                        least = admit(quota, np.int64(count))
            frames.pop()
            cursors.pop()
            continue
        cursors[-1] += 1
        item, base = members[place], spans[starts[place] : starts[place + 1]]
        floor = min_counts[item] if parent < 0 else floor
        weight = 0
        for span in range(len(base)):
            weight += base[span, 2]
        if weight < max(floor, least):
            continue
        node, size = len(nodes), np.int32(len(frames))
        nodes.append((np.int32(parent), item, np.int32(weight), size))
        least = admit(quota, weight)
        if size == max_length:
            continue

        distinct = _count_base(values, base, totals, met)
        frequent = common = 0
        for value in met[:distinct]:
            count = totals[value]
            if count < max(floor, least):
                continue
            if size + 1 == max_length:
                nodes.append((np.int32(node), names[value], count, np.int32(size + 1)))
                least = admit(quota, np.int64(count))
            elif count == weight:
                common += 1
            else:
                frequent += 1
        if frequent + common:
            kept, always = np.empty(frequent, np.int32), np.empty(common, np.int32)
            frequent = common = 0
            for value in met[:distinct]:
                labels[value] = -1
                if totals[value] == weight:
                    always[common] = names[value]
                    common += 1
                elif totals[value] >= max(floor, least):
                    labels[value], kept[frequent] = frequent, names[value]
                    frequent += 1
            # The first rows ascend, and an item's partners are mostly best-sellers, which lead.
            last = np.int64(len(names) if parent >= 0 else kept.max() if frequent else -1)
            paths, weights, path_values = _distinct_paths(values, base, labels, last)
            own = np.arange(frequent, dtype=np.int32)
            path_starts, path_spans = prefixes(paths, path_values, weights, own, frequent)
            frames.append((path_values, path_starts, path_spans, kept, kept, always, node))
            cursors.append(0)
        for value in met[:distinct]:
            totals[value] = 0

    table = np.empty((4, len(nodes)), np.int32)
    for node in range(len(nodes)):
        table[0, node], table[1, node], table[2, node], table[3, node] = nodes[node]
    return Tree(table[0], table[1], table[2], table[3])


@kernel
def spell(
    parents: np.ndarray, items: np.ndarray, nodes: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The items of these nodes' itemsets, as the values of rows with the given offsets."""
    values = np.empty(offsets[-1], np.int32)
    for row in range(len(nodes)):
        node, position = nodes[row], offsets[row]
        while node >= 0:
            values[position] = items[node]
            node, position = parents[node], position + 1
    return values


@kernel
def _count_base(values: np.ndarray, base: np.ndarray, totals: np.ndarray, met: np.ndarray) -> int:
    """Add each prefix's weight to its values' totals. Lists those in `met`; returns how many."""
    distinct = np.uint64(0)  # unsigned indices spare Numba's check for negative ones
    for span in range(len(base)):
        ahead = min(span + _AHEAD, len(base) - 1)
        prefetch(values, base[ahead, 0])
        prefetch(values, base[ahead, 1])
        weight = base[span, 2]
        for position in range(np.uint64(base[span, 0]), np.uint64(base[span, 1])):
            value = np.uint32(values[position])
            met[distinct] = value
            distinct += np.uint64(totals[value] == 0)
            totals[value] += weight
    return np.int64(distinct)  # type: ignore[return-value]


@kernel
def _distinct_paths(
    values: np.ndarray, base: np.ndarray, labels: np.ndarray, last: np.int64
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Relabel the prefixes, dropping labels of -1, and merge equal ones by adding their weights.

    A prefix is read no further than its first value above `last`.
    """
    length, slots = 0, 4
    for span in range(len(base)):
        length += base[span, 1] - base[span, 0]
    while slots < 2 * len(base):
        slots *= 2
    table = np.full(slots, -1, np.int32)
    offsets, weights = np.zeros(len(base) + 1, np.int64), np.empty(len(base), np.int32)
    paths = np.empty(length + 1, np.int32)
    rows = 0
    for span in range(len(base)):
        prefetch(values, base[min(span + _AHEAD, len(base) - 1), 0])
        start = end = offsets[rows]
        for position in range(np.uint64(base[span, 0]), np.uint64(base[span, 1])):
            if values[position] > last:
                break
            label = labels[np.uint32(values[position])]
            paths[np.uint64(end)] = label
            end += label >= 0
        if end == start:
            continue
        digest = 0
        for position in range(start, end):
            digest = (digest + paths[position] + 1) * 0x2545F4914F6CDD1D
        slot = (digest >> 32) & (slots - 1)
        while table[slot] >= 0:
            other = offsets[table[slot]]
            if offsets[table[slot] + 1] - other == end - start:
                same = 0
                while same < end - start and paths[other + same] == paths[start + same]:
                    same += 1
                if same == end - start:
                    break
            slot = (slot + 1) & (slots - 1)
        if table[slot] < 0:
            table[slot], weights[rows], offsets[rows + 1] = rows, 0, end
            rows += 1
        weights[table[slot]] += base[span, 2]
    return offsets[: rows + 1], weights[:rows], paths[: offsets[rows]]
