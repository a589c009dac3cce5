"""The training rows as small integers: each feature in 64 bins that hold equal shares of its distinct values."""

from typing import NamedTuple

import numpy as np

from psyvoice_dist.arrays import Floats, Ints
from psyvoice_dist.jit import inline, kernel
from psyvoice_dist.lanes import aligned_zeros, at

N_BINS = 64
CELL = 4  # a bin is one 32-byte vector of a histogram: this many int64
BATCH = 16  # features are padded to a multiple of this


class Bins(NamedTuple):
    by_feature: Ints  # (n_features, n_rows) uint8: each value's bin
    cells: Ints  # (n_rows, padded n_features) uint8: CELL × the bin, which addresses a histogram as it is
    lowest: Floats  # (n_features, 64) float32: the smallest value in each bin
    highest: Floats  # and the largest


def bin_rows(rows: Floats) -> Bins:
    """Bin (n_rows, n_features) finite values, of which there is at least one row."""
    columns = np.array(rows.T, np.float32, order="C")
    edges = np.zeros((2, len(columns), N_BINS), np.float32)
    cells = aligned_zeros((len(rows), -(-len(columns) // BATCH) * BATCH), np.uint8)
    bins = Bins(np.empty(columns.shape, np.uint8), cells, *edges)
    _fill_bins(columns, np.sort(columns, axis=1), bins)
    return bins


@inline
def threshold(bins: Bins, feature: int, below: int, above: int) -> np.float32:
    """Midway between two bins, as scikit-learn cuts midway between two rows."""
    low, high = at(bins.highest, feature * N_BINS)[below], at(bins.lowest, feature * N_BINS)[above]
    middle = np.float32(0.5 * low + 0.5 * high)
    return middle if middle < high else low


@kernel()
def _fill_bins(columns: Floats, ordered: Floats, bins: Bins) -> None:
    n_features, n_rows = columns.shape
    for feature in range(n_features):
        values, n_distinct = at(ordered, feature * n_rows), 1
        for i in range(1, n_rows):
            values[n_distinct] = values[i]
            n_distinct += values[i] != values[n_distinct - 1]
        lowest, highest = at(bins.lowest, feature * N_BINS), at(bins.highest, feature * N_BINS)
        for bin_ in range(N_BINS):
            highest[bin_] = values[((bin_ + 1) * n_distinct - 1) // N_BINS]
            lowest[bin_] = values[min((bin_ * n_distinct + N_BINS - 1) // N_BINS, n_distinct - 1)]
        for row in range(n_rows):
            bin_ = 0
            for step in (32, 16, 8, 4, 2, 1):
                bin_ += step * (highest[bin_ + step - 1] < columns[feature, row])
            bins.by_feature[feature, row], bins.cells[row, feature] = bin_, CELL * bin_
