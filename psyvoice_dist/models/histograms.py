"""A node's histograms: for each feature and bin, the rows' count, weight and weighted rating.

The three sums share one int64, so a row costs one addition a feature:

    bits 48-63  distinct rows     bits 32-47  bootstrap weight     bits 0-31  weight × rating, in steps

Integer sums are exact in any order. So a histogram is the same whether it is built from the node's rows,
trimmed from an ancestor's or mixed from the visits', and the cheapest way can be taken.
"""

from typing import NamedTuple

import numpy as np

from psyvoice_dist.arrays import Ints
from psyvoice_dist.jit import inline
from psyvoice_dist.lanes import aligned_zeros, at, convert, full, load, store
from psyvoice_dist.models.bins import N_BINS

ONE_ROW, ONE_WEIGHT = 1 << 48, 1 << 32
MAX_WEIGHT = 0xFFFF  # a heavier node is "wide": its weight takes the count's bits too
MAX_STEPS = 2**31 - 1
NO_ROWS = 2**31 - 1  # the extent of a histogram that holds nothing of use
TRIM_FROM = 48  # rows; a smaller node's histograms are quicker to build than to sort into groups


class Histograms(NamedTuple):
    sums: Ints  # (n_features, 64) int64
    extent: Ints  # (n_features,): each holds the rows from the node's start up to this position
    entries: Ints  # (n_rows,) int64: what each row adds
    groups: Ints  # (2, n_features): scratch


def new_histograms(n_rows: int, n_features: int) -> Histograms:
    return Histograms(
        aligned_zeros((n_features, N_BINS), np.int64),
        np.zeros(n_features, np.int32),
        np.zeros(n_rows, np.int64),
        np.zeros((2, n_features), np.int32),
    )


@inline
def set_extent(histograms: Histograms, stop: int) -> None:
    for feature in range(len(histograms.extent)):
        histograms.extent[feature] = stop


@inline
def update(
    histograms: Histograms, cells: Ints, rows: Ints, start: int, stop: int, features: Ints, n: int
) -> None:
    """Make the histograms of `n` features those of `rows[start:stop]`.

    A larger child keeps its parent's start. Where an ancestor tried the same feature and few rows have left
    since, they are subtracted. Features that were last tried together are updated together.
    """
    extent = at(histograms.extent, 0)
    pending, group = at(histograms.groups, 0), at(histograms.groups, len(histograms.extent))
    too_far = stop + (stop - start) * 3 // 4 if stop - start >= TRIM_FROM else 0
    for k in range(n):
        pending[k] = features[k]
    while n:
        end, n_group, n_left = min(extent[pending[0]], too_far), 0, 0
        for k in range(n):
            group[n_group] = pending[n_left] = feature = pending[k]
            joins = min(extent[feature], too_far) == end
            n_group, n_left = n_group + joins, n_left + (not joins)
        for k in range(n_group):
            extent[group[k]] = stop
            if end == too_far:
                store(histograms.sums, group[k] * N_BINS, full(N_BINS, 0))
        first, last, sign = (start, stop, 1) if end == too_far else (stop, end, -1)
        _add_rows(histograms, cells, at(rows, first), last - first, sign, group, n_group)
        n = n_left


@inline
def _add_rows(
    histograms: Histograms, cells: Ints, rows: Ints, n_rows: int, sign: int, features: Ints, n_features: int
) -> None:
    """The innermost loop. It takes four rows at a time, which stay in registers while the features go by."""
    entry, width, last = at(histograms.entries, 0), cells.shape[1], n_rows - 1
    for i in range(0, n_rows, 4):
        a, b, c, d = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
        add_a, add_b = entry[a] * sign, entry[b] * sign * (i + 1 <= last)
        add_c, add_d = entry[c] * sign * (i + 2 <= last), entry[d] * sign * (i + 3 <= last)
        in_a, in_b = at(cells, a * width), at(cells, b * width)
        in_c, in_d = at(cells, c * width), at(cells, d * width)
        for k in range(n_features):
            feature = features[k]
            sums = at(histograms.sums, feature * N_BINS)
            cell_a, cell_b, cell_c, cell_d = in_a[feature], in_b[feature], in_c[feature], in_d[feature]
            sums[cell_a] += add_a
            sums[cell_b] += add_b
            sums[cell_c] += add_c
            sums[cell_d] += add_d


@inline
def tally_visits(tallies: Ints, cells: Ints, weights: Ints, first_row: Ints) -> None:
    """Fill (n_visits, n_features, 64) int32 with the counts and weights of each visit, which all columns share."""
    n_visits, n_features, _ = tallies.shape
    for visit in range(n_visits):
        tally = at(tallies, visit * n_features * N_BINS)
        for cell in range(n_features * N_BINS):
            tally[cell] = 0
        for row in range(first_row[visit], first_row[visit + 1]):
            if weights[row]:
                entry, cell_at = (ONE_ROW >> 32) + weights[row], at(cells, row * n_features)
                for feature in range(n_features):
                    tally[feature * N_BINS + cell_at[feature]] += entry


@inline
def mix_visits(histograms: Histograms, tallies: Ints, visits: Ints, steps: Ints, n_visits: int) -> None:
    """The root's histograms for every feature, from the tallies of some visits and their ratings in steps."""
    size = histograms.sums.size
    for cell in range(0, size, 32):
        high = low = full(32, np.int32(0))
        for k in range(n_visits):
            tally = load(tallies, visits[k] * size + cell, 32)
            high += tally
            low += (tally & MAX_WEIGHT) * steps[k]
        store(histograms.sums, cell, convert(high, np.int64) << 32 | convert(low, np.int64))
