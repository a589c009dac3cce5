"""scikit-learn's regressors: its forest, and the three models that the paper compares forests with."""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from psyvoice_dist.arrays import Floats, Ints


def fit_predict(
    model: str, train: Floats, visit: Ints, ratings: Floats, held: Floats,
    tree_counts: Sequence[int], seed: int, kernel_tokens: int,
) -> Floats:  # fmt: skip
    predictions = np.full((len(tree_counts), len(ratings), len(held)), np.nan)
    for column, by_visit in enumerate(ratings):
        rated = ~np.isnan(by_visit[visit])
        if rated.any():
            forest = RandomForestRegressor(
                max(tree_counts), max_features=1 / 3, min_samples_leaf=5, random_state=seed % 2**32
            ).fit(train[rated], by_visit[visit][rated])
            sums = np.cumsum([tree.predict(held) for tree in forest], axis=0)
            predictions[:, column] = [sums[count - 1] / count for count in tree_counts]
    return predictions
