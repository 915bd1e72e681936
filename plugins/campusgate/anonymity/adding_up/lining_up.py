"""Matches a column's labels across releases that blurred it differently."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from campusgate.anonymity.adding_up.shown import Shown, comparable


def line_up(releases: Sequence[Shown], name: str) -> tuple[np.ndarray, np.ndarray]:
    """For the rows of each release in turn: its label as a number, and the narrowest range that all add up to."""
    places: list[np.ndarray] = []
    texts: list[str] = []
    ends: list[tuple[int, str]] = []
    for shown in releases:
        of_row, own = shown.labels(name)
        numbers = {label: at for at, label in enumerate(own, start=len(texts))}
        covers = [(comparable(label), comparable(value)) for label, value in shown.covers.get(shown.names[name], [])]
        ends += [*enumerate(own, start=len(texts))]
        ends += [(numbers[label], value) for label, value in covers if label in numbers]
        places.append(of_row + len(texts))
        texts += own
    labels = pd.factorize(np.array(texts, dtype=object))[0]
    values = pd.factorize(np.array([value for _, value in ends], dtype=object))[0] + len(labels)
    ranges = components(np.array([at for at, _ in ends]), values, values.max() + 1)
    return labels[np.concatenate(places)], ranges[np.concatenate(places)]


def components(starts: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(int)
