"""Growing regression trees. docs/kernels.md explains the method."""

from typing import NamedTuple

import numpy as np

from psyvoice_dist.arrays import Floats, Ints
from psyvoice_dist.jit import inline, kernel
from psyvoice_dist.lanes import aligned_zeros, at, load, store
from psyvoice_dist.models.bins import N_BINS, Bins, threshold
from psyvoice_dist.models.draws import bootstrap, derive
from psyvoice_dist.models.histograms import (
    MAX_STEPS,
    MAX_WEIGHT,
    NO_ROWS,
    ONE_ROW,
    ONE_WEIGHT,
    Histograms,
    mix_visits,
    new_histograms,
    set_extent,
    tally_visits,
)
from psyvoice_dist.models.splits import MIN_LEAF, best_split

LEAF = -1
RUN = 8  # row numbers are copied this many at a time, so their lists have as many to spare
# Ratings are measured in finer steps once a node spans less than this share of what the steps were made for.
REFINE_BELOW = 1 / 16
_WEIGHTS, _FEATURES, _LEFT, _RIGHT = -1, -2, -3, -4  # branches of a tree's or a node's key


class Training(NamedTuple):
    """The rows, in order of visit, and the ratings of the visits that have rows."""

    bins: Bins
    visit: Ints  # (n_rows,) uint32
    first_row: Ints  # (n_visits + 1,)
    ratings: Floats  # (n_columns, n_visits) float64
    ranked: Ints  # (n_columns, n_visits): the visits from the lowest rating to the highest, then the unrated


class Held(NamedTuple):
    by_feature: Floats  # (n_features, n_held) float32
    sums: Floats  # (n_columns, n_held) float64: each tree adds its predictions


class Nodes(NamedTuple):
    """Room for one tree a column, as in `Forests`. With no room, only what held-out rows reach is grown."""

    feature: Ints  # (n_columns, capacity) int32
    value: Floats
    left: Ints
    count: Ints  # (n_columns,)


class Scratch(NamedTuple):
    histograms: Histograms
    tallies: Ints  # (n_visits, n_features, 64), or no visits where sharing the root would not pay
    steps: Ints  # (n_visits,): the ranked ratings at the root
    weights: Ints  # (n_rows,)
    bag: Ints  # the rows that the bootstrap drew
    first_in_bag: Ints  # (n_visits + 1,)
    rows: Ints  # a node is a range of these, in order of rating
    held_rows: Ints  # and of these
    sides: Ints  # (2, length): a range's rows on their way to its two children
    deck: Ints  # (n_features,)
    stack: Ints  # (depth, 6): the two ranges, the key and the number of each node that waits
    spans: Floats  # (depth,): and the span of ratings that its steps were made for


def new_scratch(training: Training, n_held: int) -> Scratch:
    n_rows, n_features = training.bins.cells.shape
    n_columns, n_visits = training.ratings.shape
    shares_root = n_columns >= 4 and 32 * n_visits <= n_rows <= MAX_WEIGHT and n_visits <= 256
    depth = n_rows // MIN_LEAF + 2
    return Scratch(
        histograms=new_histograms(n_rows, n_features),
        tallies=aligned_zeros((n_visits * shares_root, n_features, N_BINS), np.int32),
        steps=np.zeros(n_visits, np.int32),
        weights=np.zeros(n_rows, np.uint8),
        bag=np.zeros(n_rows + RUN, np.uint32),
        first_in_bag=np.zeros(n_visits + 1, np.int64),
        rows=np.zeros(n_rows + RUN, np.uint32),
        held_rows=np.arange(n_held + RUN, dtype=np.uint32),
        sides=np.zeros((2, max(n_rows, n_held) + RUN), np.uint32),
        deck=np.zeros(n_features, np.int32),
        stack=np.zeros((depth, 6), np.int64),
        spans=np.zeros(depth),
    )


@kernel()
def grow_tree(training: Training, seed: int, tree: int, held: Held, nodes: Nodes, scratch: Scratch) -> None:
    """Grow tree number `tree` of every column's forest."""
    key = derive(derive(seed, 0), tree)
    bootstrap(derive(key, _WEIGHTS), scratch.weights)
    n_drawn = 0
    for visit in range(len(training.first_row) - 1):
        for row in range(training.first_row[visit], training.first_row[visit + 1]):
            at(scratch.bag, 0)[n_drawn] = row
            n_drawn += at(scratch.weights, 0)[row] != 0
        scratch.first_in_bag[visit + 1] = n_drawn
    tally_visits(scratch.tallies, training.bins.cells, scratch.weights, training.first_row)
    for column in range(len(training.ratings)):
        _grow_column(training, column, key, held, nodes, scratch)


@inline
def _grow_column(
    training: Training, column: int, key: int, held: Held, nodes: Nodes, scratch: Scratch
) -> None:
    bins, histograms, rows, stack = training.bins, scratch.histograms, at(scratch.rows, 0), scratch.stack
    n_rows, n_held, keeps = len(training.visit), held.sums.shape[1], nodes.value.shape[1] > 0
    rating, visit = at(training.ratings, column * training.ratings.shape[1]), at(training.visit, 0)

    n_rated, n_drawn = _list_rows(training, column, scratch)
    _push(scratch, 0, 0, n_drawn, 0, n_held, key, 0, np.inf)
    waiting, n_nodes, last_start, wide_leaf = 1, 1, -1, 0
    while waiting:
        waiting -= 1
        top, span = at(stack, 6 * waiting), at(scratch.spans, 0)[waiting]
        start, stop, held_start, held_stop, key, node = top[0], top[1], top[2], top[3], top[4], top[5]
        if start != last_start:
            set_extent(histograms, NO_ROWS)
        last_start, feature, below, above = start, LEAF, 0, 0

        if stop - start >= 2 * MIN_LEAF:
            low, high = rating[visit[rows[start]]], rating[visit[rows[stop - 1]]]
            if low < high:
                if high / 2 - low / 2 < REFINE_BELOW * span:
                    span, scale, wide_leaf = _make_entries(training, rating, start, stop, scratch)
                    set_extent(histograms, NO_ROWS)
                    if node == 0 and len(scratch.tallies):
                        ranked = at(training.ranked, column * training.ranked.shape[1])
                        for k in range(n_rated):
                            scratch.steps[k] = _steps(min(max(rating[ranked[k]], low), high), low, scale)
                        mix_visits(histograms, scratch.tallies, ranked, at(scratch.steps, 0), n_rated)
                        set_extent(histograms, stop)
                feature, below, above = best_split(
                    histograms, bins.cells, rows, start, stop, derive(key, _FEATURES), scratch.deck, wide_leaf
                )

        if feature == LEAF:
            value = _mean(training, rating, start, stop, scratch)
            for i in range(held_start, held_stop):
                at(held.sums, column * n_held)[at(scratch.held_rows, 0)[i]] += value
        else:
            value = cut = threshold(bins, feature, below, above)
            left, right = _partition(
                rows, start, stop, at(bins.by_feature, feature * n_rows), below, scratch.sides
            )
            held_left, held_right = _partition(
                at(scratch.held_rows, 0),
                held_start,
                held_stop,
                at(held.by_feature, feature * n_held),
                cut,
                scratch.sides,
            )
            # The larger child goes on top, to be grown while its parent's histograms last.
            for is_left in (left[0] != start, left[0] == start):
                own, reaching = (left, held_left) if is_left else (right, held_right)
                child_key = derive(key, _LEFT if is_left else _RIGHT)
                _push(
                    scratch,
                    waiting,
                    own[0],
                    own[1],
                    reaching[0],
                    reaching[1],
                    child_key,
                    n_nodes + (not is_left),
                    span,
                )
                waiting += keeps or reaching[0] < reaching[1]
        if keeps:
            nodes.feature[column, node], nodes.value[column, node], nodes.left[column, node] = (
                feature,
                value,
                n_nodes,
            )
        n_nodes += 2 * (feature != LEAF)
    nodes.count[column] = n_nodes


@inline
def _push(
    scratch: Scratch,
    depth: int,
    start: int,
    stop: int,
    held_start: int,
    held_stop: int,
    key: int,
    node: int,
    span: float,
) -> None:
    top = at(scratch.stack, 6 * depth)
    top[0], top[1], top[2], top[3], top[4], top[5] = start, stop, held_start, held_stop, key, node
    at(scratch.spans, 0)[depth] = span


@inline
def _list_rows(training: Training, column: int, scratch: Scratch) -> tuple[int, int]:
    """List the drawn rows that have a rating, from the lowest. Return how many visits and rows have one."""
    n_rated = n_drawn = 0
    for visit in training.ranked[column]:
        if np.isnan(training.ratings[column, visit]):
            break
        first, last = scratch.first_in_bag[visit], scratch.first_in_bag[visit + 1]
        _copy(at(scratch.bag, first), at(scratch.rows, n_drawn), last - first)
        n_rated, n_drawn = n_rated + 1, n_drawn + last - first
    return n_rated, n_drawn


@inline
def _steps(rating: float, low: float, scale: float) -> int:
    return int((rating / 2 - low / 2) * scale)  # halved, so that no difference overflows


@inline
def _make_entries(
    training: Training, rating: Floats, start: int, stop: int, scratch: Scratch
) -> tuple[float, float, int]:
    """Measure a node's ratings in steps as fine as its sums can hold, and pack each row's histogram entry.

    Return the span that the steps are for, the scale, and `best_split`'s `wide_leaf`. A wide node's span is
    infinite, so that its children come here again.
    """
    rows, weights, visit = at(scratch.rows, 0), at(scratch.weights, 0), at(training.visit, 0)
    weight = heaviest = 0
    for i in range(start, stop):
        weight, heaviest = weight + weights[rows[i]], max(heaviest, np.int64(weights[rows[i]]))
    low = rating[visit[rows[start]]]
    span = rating[visit[rows[stop - 1]]] / 2 - low / 2
    scale, is_wide = (MAX_STEPS // weight) / max(span, 1e-290), weight > MAX_WEIGHT
    for i in range(start, stop):
        row = rows[i]
        entry = weights[row] * (ONE_WEIGHT + _steps(rating[visit[row]], low, scale))
        at(scratch.histograms.entries, 0)[row] = entry + (0 if is_wide else ONE_ROW)
    return (np.inf, scale, (MIN_LEAF - 1) * heaviest + 1) if is_wide else (span, scale, 0)


@inline
def _mean(training: Training, rating: Floats, start: int, stop: int, scratch: Scratch) -> float:
    """A leaf's value, from the exact ratings. If the bootstrap drew no rated row, the mean of all that are."""
    rows, weights, visit = at(scratch.rows, 0), at(scratch.weights, 0), at(training.visit, 0)
    weighted = weight = 0.0
    if start == stop:
        for row in range(len(training.visit)):
            if not np.isnan(rating[visit[row]]):
                weighted, weight = weighted + rating[visit[row]], weight + 1
    elif rating[visit[rows[start]]] == rating[visit[rows[stop - 1]]]:
        weighted, weight = rating[visit[rows[start]]], 1.0
    else:
        for i in range(start, stop):
            weighted, weight = weighted + weights[rows[i]] * rating[visit[rows[i]]], weight + weights[rows[i]]
    return weighted / weight


@inline
def _partition(
    rows: Ints, start: int, stop: int, values: Floats, cut: float, sides: Ints
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Part `rows[start:stop]` by `values[row] <= cut`, keeping their order, with the larger side first.

    Return the left side's range and the right side's.
    """
    left, right, n_left = at(sides, 0), at(sides, sides.shape[1]), 0
    for i in range(stop - start):
        left[n_left] = right[i - n_left] = row = rows[start + i]
        n_left += values[row] <= cut
    n_right = stop - start - n_left
    first, second, middle = (
        (left, right, start + n_left) if n_left >= n_right else (right, left, start + n_right)
    )
    beyond = load(rows, stop, RUN)
    _copy(first, at(rows, start), middle - start)
    _copy(second, at(rows, middle), stop - middle)
    store(rows, stop, beyond)
    return ((start, middle), (middle, stop)) if n_left >= n_right else ((middle, stop), (start, middle))


@inline
def _copy(source: Ints, target: Ints, n: int) -> None:
    """Copy `n` row numbers, and up to `RUN - 1` more."""
    for i in range(0, n, RUN):
        store(target, i, load(source, i, RUN))
