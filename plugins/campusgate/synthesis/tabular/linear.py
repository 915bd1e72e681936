"""Where boosting starts: the chances of a column's levels by linear discriminant analysis, with a ridge.

Trees follow a straight line only in steps, and with few students they find no weak effect at all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from campusgate.synthesis.tabular.columns import MISSING, ModelledColumn

MOST_ROWS = 10_000
MOST_TERMS = 450
PENALTIES = np.geomspace(0.1, 1e5, 19)
STRENGTHS = (0.4, 0.7, 1.0, 1.3)
FLOOR = 1e-3  # of a level's overall share, so that the trees can still raise it
INDEX_LEVELS = 32


@dataclass(frozen=True)
class LinearStart:
    """Each input's level adds to a row's scores, and the scores tilt the levels' chances."""

    effects: list[np.ndarray]  # for each input, by its level and score
    loadings: np.ndarray  # by score and level
    intercepts: np.ndarray  # by level
    base: np.ndarray  # by level
    cuts: np.ndarray  # of the first score

    def predict(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chances by row and level; and each row's first score in bands, for the trees to split on."""
        scores = _scores(self.effects, inputs, len(self.loadings))
        chances = (1 - FLOOR) * _softmax(scores @ self.loadings + self.intercepts) + FLOOR * self.base
        return chances, np.searchsorted(self.cuts, scores[:, 0]).astype(np.uint8)


def fit_linear_start(
    inputs: np.ndarray,
    given: list[ModelledColumn],
    levels: np.ndarray,
    column: ModelledColumn,
    random: np.random.Generator,
) -> LinearStart:
    """Model `levels` from `inputs`, which holds the levels of `given`, the most telling first."""
    base = (np.bincount(levels, minlength=column.size) / len(levels)).astype(np.float32)
    contrasts = _contrasts(column, base)
    codings = [_contrasts(other, np.bincount(inputs[:, at], minlength=other.size)) for at, other in enumerate(given)]
    terms = np.cumsum([coding.shape[1] for coding in codings])
    codings = codings[: np.searchsorted(terms, MOST_TERMS, side="right")]
    rows = random.permutation(len(levels))[:MOST_ROWS]
    inputs = inputs[rows]
    levels = levels[rows]

    effects = []
    if codings:
        design = np.hstack([coding[inputs[:, at]] for at, coding in enumerate(codings)])
        weights = _ridge(design, contrasts[levels])
        parts = np.split(weights, terms[: len(codings) - 1])
        effects = [coding @ part for coding, part in zip(codings, parts, strict=True)]
    scores = _scores(effects, inputs, contrasts.shape[1])
    residuals = contrasts[levels] - scores
    spread = residuals.T @ residuals / len(rows) + 0.01 * np.eye(contrasts.shape[1])
    loadings = np.linalg.solve(spread, contrasts.T).astype(np.float32)

    # The theory holds for normal scores alone, so the strength of the tilt is chosen by likelihood.
    guess = np.log(base + 1e-30) - 0.5 * (contrasts * loadings.T).sum(axis=1) + 0.5 * (contrasts**2).sum(axis=1)
    tilts = scores[:3000] @ loadings
    losses = []
    for strength in STRENGTHS:
        chances = _softmax(strength * tilts + _intercepts(strength * tilts, guess, base))
        losses.append(-np.log(chances[np.arange(len(tilts)), levels[:3000]] + FLOOR / column.size).sum())
    loadings *= STRENGTHS[int(np.argmin(losses))]
    cuts = np.quantile(scores[:, 0], np.arange(1, INDEX_LEVELS) / INDEX_LEVELS)
    return LinearStart(effects, loadings, _intercepts(scores @ loadings, guess, base), base, cuts)


def _contrasts(column: ModelledColumn, counts: np.ndarray) -> np.ndarray:
    """By level, with a mean of 0: a number's normal score, gaps and heavy value; or a category's indicators."""
    shares = counts / counts.sum()
    indicators = np.eye(column.size)
    if column.is_number:
        held = np.append(0, shares[1:]) / max(shares[1:].sum(), 1e-12)
        score = np.append(0, ndtri((held.cumsum() - held / 2).clip(1e-6, 1 - 1e-6))[1:])
        is_marked = (np.arange(column.size) == MISSING) | ((held > 0.15) & ((held > 0).sum() > 6))
        raw = np.column_stack([score, indicators[:, is_marked & (shares > 0)]])
    else:
        raw = indicators[:, np.argsort(-shares, kind="stable")[1 : max((shares > 0).sum(), 2)]]
    raw = raw if raw.shape[1] else np.zeros((column.size, 1))
    centred = raw - shares @ raw
    return (centred / np.sqrt(shares @ centred**2 + 1e-3)).astype(np.float32)


def _ridge(design: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights for each target, with the penalty that generalised cross-validation prefers for it."""
    strengths, directions = np.linalg.eigh((design.T @ design).astype(float))
    strengths = strengths.clip(0)
    projected = directions.T @ (design.T @ targets)
    inverse = 1 / (strengths + PENALTIES[:, None])
    errors = (targets.astype(float) ** 2).sum(axis=0) - (2 * inverse - strengths * inverse**2) @ projected**2
    freedom = (len(design) - inverse @ strengths).clip(1)
    best = (errors.clip(0) / freedom[:, None] ** 2).argmin(axis=0)
    return (directions @ (projected * inverse[best].T)).astype(np.float32)


def _scores(effects: list[np.ndarray], inputs: np.ndarray, width: int) -> np.ndarray:
    scores = np.zeros((len(inputs), width), np.float32)
    for at, effect in enumerate(effects):
        scores += effect.take(inputs[:, at], axis=0)
    return scores


def _intercepts(tilts: np.ndarray, guess: np.ndarray, base: np.ndarray) -> np.ndarray:
    """The intercepts under which each level has its overall share, by proportional fitting."""
    odds = _softmax(tilts + guess).astype(float) + 1e-30
    factors = np.ones(len(base))
    for _ in range(30):
        factors = base / ((1 / (odds @ factors)) @ odds / len(odds))
    return (guess + np.log(factors + 1e-300)).astype(np.float32)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-60))
    return odds / odds.sum(axis=1, keepdims=True)
