"""A block: the fits of one phoneme and fold, for some columns of ratings and some tree counts."""

from collections.abc import Sequence
from math import log2

import numpy as np

from psyvoice_dist.arrays import Floats, Ints


def fit_block(
    model: str,
    train: Floats,
    visit: Ints,
    ratings: Floats,
    held: Floats,
    *,
    tree_counts: Sequence[int],
    seed: int,
    kernel_tokens: int = 2000,
) -> Floats:
    """(n_tree_counts, n_columns, n_held) float32: what `model`, fitted to each column, predicts for `held`.

    `train` is (n_rows, n_features), and a row's rating is `ratings[column, visit[row]]`, NaN if missing.
    A column with no rated row predicts NaN. Models without trees take `tree_counts=(0,)`.

    A column's predictions depend on nothing else in the block: not on the other columns, tree counts or
    held-out rows, nor on the rating of a visit without training rows.
    """
    from psyvoice_dist.models.peers import fit_predict

    predictions = np.full((len(tree_counts), len(ratings), len(held)), np.nan, np.float32)
    if len(train) and len(held):
        predictions[:] = fit_predict(model, train, visit, ratings, held, tree_counts, seed, kernel_tokens)
    return predictions


def block_cost_s(model: str, n_rows: int, n_columns: int, n_trees: int, kernel_tokens: int = 2000) -> float:
    """Roughly the core-seconds that `fit_block` takes on 64 features, for sizing batches and telling the time."""
    sampled = min(n_rows, kernel_tokens)
    tree = n_rows * log2(n_rows + 2)
    column_s = {
        "forest": n_trees * (1e-6 + 1.2e-8 * tree),
        "sklearn-forest": n_trees * (8e-4 + 1.2e-6 * tree),
        "svr": 2e-3 + 6e-8 * sampled**2,
        "knn": 1e-4 + 1e-10 * n_rows**2,
        "kernel": 2e-4 + 5e-9 * sampled**2,
    }[model]
    return 1e-3 + n_columns * column_s
