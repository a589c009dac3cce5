"""Choosing a node's split from its histograms."""

import numpy as np

from psyvoice_dist.arrays import Ints
from psyvoice_dist.jit import inline
from psyvoice_dist.lanes import (
    Vector,
    at,
    convert,
    full,
    halves,
    largest,
    load,
    maximum,
    reinterpret,
    running_total,
    total,
)
from psyvoice_dist.models.bins import N_BINS, cell_of
from psyvoice_dist.models.draws import deal
from psyvoice_dist.models.histograms import MAX_WEIGHT, Histograms, update

MIN_LEAF = 5  # distinct rows
# A cut's score is its gain as a float32, whose order is that of its bits, with 63 - bin in the lowest six.
# The seventh is always set, which tells a cut with no gain from no cut.
BIN_BITS, IS_CUT = 63, 64
_INT32_MIN = -(2**31)


@inline
def best_split(
    histograms: Histograms,
    cells: Ints,
    rows: Ints,
    start: int,
    stop: int,
    key: int,
    deck: Ints,
    wide_leaf: int,
) -> tuple[int, int, int]:
    """The feature, and the occupied bins on either side of its cut. The feature is -1 if no cut is allowed.

    `wide_leaf` is 0 unless the histograms hold no counts; it is then a weight that ensures a full leaf.
    """
    best, chosen = 0, -1
    dealt, wanted, varies = 0, max(1, len(deck) // 3), False
    # As in scikit-learn, more features are drawn for as long as every one has been constant.
    while not varies and dealt < len(deck):
        deal(key, deck, dealt, wanted)
        features, n_features = at(deck, dealt), wanted - dealt
        update(histograms, cells, rows, start, stop, features, n_features)
        whole = total(_by_eights(at(histograms.sums, features[0] * N_BINS)))
        for k in range(n_features):
            score = _best_cut(at(histograms.sums, features[k] * N_BINS), whole, wide_leaf)
            # Of equal gains the first wins, which is a random one.
            best, chosen = (score, features[k]) if score > (best | BIN_BITS) else (best, chosen)
        varies = best > 0
        for k in range(0 if varies else n_features):
            varies |= histograms.sums[features[k], cells[rows[start], features[k]]] != whole
        dealt, wanted = wanted, wanted + 1
    below = BIN_BITS - (best & BIN_BITS)
    above = below + 1
    while best and at(histograms.sums, chosen * N_BINS)[cell_of(above)] == 0:
        above += 1
    return chosen, below, above


@inline
def _by_eights(sums: Ints) -> Vector:
    """The totals of bins 0-7, 8-15 and so on."""
    totals = load(sums, 0, 8)
    for step in range(1, 8):
        totals += load(sums, 8 * step, 8)
    return totals


@inline
def _best_cut(sums: Ints, whole: int, wide_leaf: int) -> int:
    """The best score of one feature's 64 cuts, or 0 if none leaves a full leaf on both sides.

    With w and s the left side's weight and weighted rating, and W and S the node's, the squared error falls in
    proportion to (s - wS/W)² / (w (W - w)).
    """
    if wide_leaf:
        weight_bits, least, most = -1, wide_leaf, (whole >> 32) - wide_leaf
    else:
        weight_bits, least, most = MAX_WEIGHT, MIN_LEAF << 16, ((whole >> 32) - (MIN_LEAF << 16)) | MAX_WEIGHT
    weight = np.float32((whole >> 32) & weight_bits)
    mean = np.float32(whole & 0xFFFFFFFF) / weight

    eights = _by_eights(sums)
    left = running_total(eights) - eights
    label = halves(full(8, IS_CUT + BIN_BITS + 8) - running_total(full(8, 8)))[0]
    best = full(8, np.int32(0))
    for step in range(8):
        left += load(sums, 8 * step, 8)
        rating, size = halves(left)
        w = convert(size & weight_bits, np.float32)
        excess = convert(rating, np.float32) - w * mean
        gain = excess * excess / (w * (full(8, weight) - w))
        # least <= size <= most in one comparison: a smaller size wraps round to the top.
        allowed = size + (_INT32_MIN - least) < _INT32_MIN + (most - least + 1)
        best = maximum(best, (reinterpret(gain, np.int32) & ~BIN_BITS | label - step) & allowed)
    return largest(best)  # type: ignore[no-any-return]
