"""The forest's randomness. Each draw is a hash of where it is used, so the order of the work changes nothing."""

from typing import Any

import numpy as np

from psyvoice_dist.arrays import Ints
from psyvoice_dist.jit import inline
from psyvoice_dist.lanes import at

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def derive(key: Any, branch: int) -> int:
    """Output number `branch` of the SplitMix64 generator that `key` seeds (Steele, Lea and Flood, 2014)."""
    z = np.uint64(key) + np.uint64(branch + 1) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@inline
def _below(key: int, draw: int, limit: int) -> int:
    return ((derive(key, draw) & 0xFFFFFFFF) * limit) >> 32


@inline
def bootstrap(key: int, weights: Ints) -> None:
    """How often each row comes up in as many draws as there are rows."""
    weight = at(weights, 0)
    for row in range(len(weights)):
        weight[row] = 0
    for draw in range(len(weights)):
        weight[_below(key, draw, len(weights))] += 1


@inline
def deal(key: int, deck: Ints, start: int, stop: int) -> None:
    """Fill `deck[start:stop]` by Fisher and Yates's shuffle, from a fresh deck if `start` is 0."""
    card = at(deck, 0)
    if start == 0:
        for i in range(len(deck)):
            card[i] = i
    for i in range(start, stop):
        j = i + _below(key, i, len(deck) - i)
        card[i], card[j] = card[j], card[i]
