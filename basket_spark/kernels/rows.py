"""Ragged integer rows: row `r` is `values[offsets[r]:offsets[r + 1]]`.

Offsets are int64 and start at 0, and values are int32, so that each kernel compiles once.
"""

import numpy as np

from basket_spark.kernels.jit import kernel
from basket_spark.kernels.prefetch import prefetch

_IN_CACHE = 1 << 16  # values


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """The offsets of rows with these sizes."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


@kernel
def group_by(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: offsets by key, and the positions of `keys` in that order."""
    offsets = np.zeros(groups + 2, np.int64)
    for key in keys:
        offsets[key + 2] += 1
    for key in range(2, groups + 2):
        offsets[key] += offsets[key - 1]
    order = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        order[offsets[keys[position] + 1]] = position
        offsets[keys[position] + 1] += 1
    return offsets[:-1], order


@kernel
def merge_rows(
    offsets: np.ndarray, values: np.ndarray, groups: np.ndarray, order: np.ndarray, distinct: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unite the rows of each group, as given by `group_by`, keeping each value once.

    Returns the new offsets and values, and the place in them to which each old value went.
    """
    merged_offsets = np.zeros(len(groups), np.int64)
    merged = np.empty(len(values), np.int32)
    went_to = np.empty(len(values), np.int32)
    last_place = np.full(distinct, -1, np.int32)
    size = 0
    for group in range(len(groups) - 1):
        start = size
        for member in range(groups[group], groups[group + 1]):
            for position in range(offsets[order[member]], offsets[order[member] + 1]):
                value = values[position]
                if last_place[value] < start:
                    last_place[value] = size
                    merged[size] = value
                    size += 1
                went_to[position] = last_place[value]
        merged_offsets[group + 1] = size
    return merged_offsets, merged[:size], went_to


@kernel
def relabel_sorted(
    offsets: np.ndarray, values: np.ndarray, labels: np.ndarray, distinct: int
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each value by its label below `distinct`, drop labels of -1, and sort each row."""
    new_offsets = np.zeros(len(offsets), np.int64)
    result = np.empty(offsets[-1] - offsets[0] + 1, np.int32)
    size = np.uint64(0)  # unsigned indices spare Numba's check for negative ones
    rows = np.empty(len(result), np.int32)
    first = 0
    for row in range(len(offsets) - 1):
        start = np.uint64(new_offsets[first])
        for position in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            label = labels[np.uint32(values[position])]
            result[size], rows[size - start] = label, row - first
            size += np.uint64(label >= 0)
        new_offsets[row + 1] = size
        if size - start > max(_IN_CACHE, 2 * distinct) or row == len(offsets) - 2:
            _sort_rows(
                result[start:size],
                rows,
                new_offsets[first : row + 1] - new_offsets[first],
                distinct,
            )
            first = row + 1
    return new_offsets, result[:size]


@kernel
def _sort_rows(values: np.ndarray, rows: np.ndarray, ends: np.ndarray, distinct: int) -> None:
    """Deal the values out by value, and back to where their rows start. Long rows cost no more."""
    starts = np.zeros(distinct + 1, np.uint32)
    for value in values:
        starts[np.uint32(value + 1)] += 1
    for value in range(distinct):
        starts[value + 1] += starts[value]
    dealt = np.empty((len(values), 2), np.uint32)
    for position in range(len(values)):
        value = np.uint32(values[position])
        dealt[starts[value], 0], dealt[starts[value], 1] = rows[position], value
        starts[value] += 1
    for position in range(len(values)):
        row = dealt[position, 0]
        values[np.uint64(ends[row])] = dealt[position, 1]
        ends[row] += 1


@kernel
def prefixes(
    offsets: np.ndarray, values: np.ndarray, marks: np.ndarray, group_of: np.ndarray, groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Index the rows by the groups of their values; a value in group -1 is in none.

    Returns offsets by group into int32 spans (start, end, mark), one for each row with a value
    of the group, in row order. `values[end]` is the row's last such value, `values[start:end]`
    is what precedes it, and `mark` is the row's entry in `marks`.
    """
    # Values in no group write to a spare first span: a branch here would be unpredictable.
    ends = np.zeros(groups + 2, np.int64)
    last_row = np.full(groups + 1, -1, np.int32)
    for row in range(len(offsets) - 1):
        for value in values[offsets[row] : offsets[row + 1]]:
            slot = np.uint32(group_of[np.uint32(value)] + 1)
            ends[slot + 1] += last_row[slot] != row
            last_row[slot] = row
    ends[1] = 0
    for group in range(1, groups + 1):
        ends[group + 1] += ends[group]
        last_row[group] = -1
    spans = np.empty((ends[groups + 1] + 1, 3), np.int32)
    cells = spans.reshape(-1)
    for row in range(len(offsets) - 1):
        start, mark, last_row[0] = offsets[row], marks[row], row
        for position in range(np.uint64(start), np.uint64(offsets[row + 1])):
            slot = np.uint32(group_of[np.uint32(values[position])] + 1)
            place = np.uint64(ends[slot] + (last_row[slot] != row))
            ends[slot], last_row[slot] = place, row
            prefetch(cells, 3 * np.int64(place) + 24)
            spans[place, 0], spans[place, 1], spans[place, 2] = start, position, mark
    return ends[:-1], spans[1:]


@kernel
def take_spans(values: np.ndarray, spans: np.ndarray, extra: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows `values[start:end + extra]` for the spans of `prefixes`."""
    offsets = np.zeros(len(spans) + 1, np.int64)
    for row in range(len(spans)):
        offsets[row + 1] = offsets[row] + spans[row, 1] + extra - spans[row, 0]
    taken = np.empty(offsets[-1], np.int32)
    for row in range(len(spans)):
        start, place = np.uint64(spans[row, 0]), np.uint64(offsets[row])
        for step in range(np.uint64(offsets[row + 1] - offsets[row])):
            taken[place + step] = values[start + step]
    return offsets, taken
