"""The training rows as bytes.

Each feature is cut into 253 slices that hold equal shares of its distinct values. A tree groups them in fours
into 64 bins, starting one slice earlier than the last tree did, so that the forest favours no set of edges.
"""

from typing import NamedTuple

import numpy as np

from psyvoice_dist.arrays import Floats, Ints
from psyvoice_dist.jit import inline, kernel
from psyvoice_dist.lanes import aligned_zeros, at, load, store

N_BINS = 64
CELL = 4  # slices in a bin; also the int64 in a histogram's bin, so that a rounded slice is an address
N_SLICES = N_BINS * CELL - (CELL - 1)
BATCH = 16  # features are padded to a multiple of this


class Bins(NamedTuple):
    by_feature: Ints  # (n_features, n_rows) uint8: each value's slice
    by_row: Ints  # (n_rows, padded n_features): the same
    cells: Ints  # the same shape: CELL × each value's bin, for the tree that is being grown
    lowest: Floats  # (n_features, 256) float32: the smallest value in each slice
    highest: Floats  # and the largest


def bin_rows(rows: Floats, order: Ints) -> Bins:
    """Slice `rows[order]`, which has at least one row. One feature is copied at a time, to spare memory."""
    n_rows, n_features = len(order), rows.shape[1]
    by_row, cells = (aligned_zeros((n_rows, -(-n_features // BATCH) * BATCH), np.uint8) for _ in range(2))
    edges = np.zeros((2, n_features, N_BINS * CELL), np.float32)
    bins = Bins(np.empty((n_features, n_rows), np.uint8), by_row, cells, *edges)
    for feature in range(n_features):
        values = rows[order, feature].astype(np.float32)
        _fill_slices(values, np.sort(values), feature, bins)
    if not np.isfinite(edges).all():
        raise ValueError("The training rows' features must be finite")
    return bins


@inline
def group_slices(bins: Bins, shift: int) -> None:
    for i in range(0, bins.cells.size, BATCH):
        store(bins.cells, i, (load(bins.by_row, i, BATCH) + shift) & -CELL)


@inline
def last_slice(bin_: int, shift: int) -> int:
    return CELL * bin_ + CELL - 1 - shift


@inline
def threshold(bins: Bins, feature: int, below: int, above: int) -> np.float32:
    """Midway between two slices, as scikit-learn cuts midway between two rows."""
    first = feature * N_BINS * CELL
    low, high = at(bins.highest, first)[below], at(bins.lowest, first)[above]
    middle = np.float32(0.5 * low + 0.5 * high)
    return middle if middle < high else np.float32(low)


@kernel()
def _fill_slices(values: Floats, ordered: Floats, feature: int, bins: Bins) -> None:
    distinct, n_distinct = at(ordered, 0), 1
    for i in range(1, len(values)):
        distinct[n_distinct] = distinct[i]
        n_distinct += distinct[i] != distinct[n_distinct - 1]
    lowest, highest = at(bins.lowest, feature * N_BINS * CELL), at(bins.highest, feature * N_BINS * CELL)
    for k in range(N_BINS * CELL):
        lowest[k] = distinct[min((k * n_distinct + N_SLICES - 1) // N_SLICES, n_distinct - 1)]
        highest[k] = distinct[min(((k + 1) * n_distinct - 1) // N_SLICES, n_distinct - 1)]
    for row in range(len(values)):
        k = 0
        for halving in range(8):  # a binary search without branches
            step = 128 >> halving
            k += step * (highest[k + step - 1] < values[row])
        bins.by_feature[feature, row] = bins.by_row[row, feature] = k
