"""The gradient of each student's log-likelihood, over only the few rows of weights that the student touches.

Since a student's gradient is formed whole before the next one's, clipping it costs one more pass over those rows.
The hidden type is drawn from its posterior for that student, which gives the mixture's gradient in expectation.
"""

from typing import Any

import numpy as np
from numba import njit, uint64

from campusgate.synthesis.logistic.design import PLACES, Design

LAST_PLACE = len(PLACES) - 1
# Reordering sums lets them vectorise. NaN and infinity keep their meaning, since clipping must notice them.
FAST = {"reassoc", "contract", "arcp", "nsz"}
inner = njit(fastmath=FAST, error_model="numpy", forceinline=True, _nrt=False)


@inner
def _add(target: np.ndarray, to: int, source: np.ndarray, start: int, width: int, factor: Any) -> None:
    for k in range(uint64(width)):
        target[uint64(to) + k] += np.float32(factor) * source[uint64(start) + k]


@inner
def _times(target: np.ndarray, to: int, a: np.ndarray, a_at: int, b: np.ndarray, b_at: int, width: int) -> None:
    for k in range(uint64(width)):
        target[uint64(to) + k] = a[uint64(a_at) + k] * b[uint64(b_at) + k]


@inner
def _dot(a: np.ndarray, a_at: int, b: np.ndarray, b_at: int, width: int) -> np.float32:
    total = np.float32(0)
    for k in range(uint64(width)):
        total += a[uint64(a_at) + k] * b[uint64(b_at) + k]
    return total


@inner
def _odds(design: Design, choice: int, weights: np.ndarray, odds: np.ndarray) -> None:
    """Fill `odds` with those of a choice's options, before the type and this term's other courses are counted."""
    choices, variables, rows = design.choices, design.variables, design.rows
    variable, first = choices[choice, 0], choices[choice, 1]
    width = variables[variable, 0]
    for k in range(width):
        odds[k] = 0
    for feature in range(first, first + choices[choice, 2]):
        _add(odds, 0, weights, rows[design.feature_rows[feature], 0], width, design.feature_values[feature])
    for shared in range(variables[variable, 5]):
        start, states = rows[variables[variable, 4] + shared, 0], choices[choice, 5] + shared * width
        for k in range(width):
            odds[k] += weights[uint64(start + design.states[uint64(states + k)])]
    top = odds[0]
    for k in range(width):
        top = max(top, odds[k])
    for k in range(width):
        odds[k] = np.exp(max(odds[k] - top, np.float32(-40)))


@inner
def _bring_forward(order: np.ndarray, first: int, last: int, odds: np.ndarray, start: int, in_all: np.float32) -> None:
    """Guess which of a term's remaining courses was picked next, since no export tells.

    Courses of low odds are equally likely to be next, and one that was all but certain comes early.
    """
    others = np.float64(in_all)
    for at in range(first, last):
        others -= odds[start + order[at]]
    wait, so_far, chosen = (last - first) / max(others, 1e-6 * float(in_all)), 0.0, first
    for at in range(first, last):
        expected = wait * odds[start + order[at]]
        urgency = np.sqrt(1 + expected * (1 + expected))
        so_far += urgency
        if np.random.random() * so_far < urgency:
            chosen = at
    order[first], order[chosen] = order[chosen], order[first]


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def add_gradients(
    design: Design,
    students: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    types: int,
    seeds: np.ndarray,
    scales: np.ndarray,
    bounds: np.ndarray,
    total: np.ndarray,
    over: np.ndarray,
) -> None:
    """Add the students' gradients to `total`. `factors` is exp(weights), with a row of ones after it.

    Students past the last of `seeds` carry on from the draws of the one before.
    With `bounds`, one for each part, a student's gradient is multiplied by the weights' `scales`, and each part is
    divided by its bound or its length, whichever is more. `over` counts the students who were over each bound.
    """
    choices, variables, rows = design.choices, design.variables, design.rows
    clipping, ones, widest, room = len(bounds) > 0, len(weights), 0, 0
    for student in students:
        needed = 0
        for choice in range(design.first_choice[student], design.first_choice[student + 1]):
            width = variables[choices[choice, 0], 0]
            needed, widest = needed + width * max(choices[choice, 4], 1), max(widest, width)
        room = max(room, needed)
    kept, order = np.zeros(room, np.float32), np.zeros(room, np.int64)
    odds, error, errors = np.zeros(widest, np.float32), np.zeros(widest, np.float32), np.zeros(widest, np.float32)
    posterior, lengths = np.zeros(types), np.zeros(len(bounds))
    own = np.zeros(len(weights), np.float32) if clipping else total
    touched = np.zeros(len(rows), np.int64)

    for position, student in enumerate(students):
        if position < len(seeds):
            np.random.seed(seeds[position])
        first, last = design.first_choice[student], design.first_choice[student + 1]

        # Forwards: keep the odds of every pick, and weigh each type by how well it explains them.
        at = 0
        for kind in range(types):
            posterior[kind] = 1
        for choice in range(first, last):
            variable, picks = choices[choice, 0], choices[choice, 4]
            width, type_row = variables[variable, 0], variables[variable, 1]
            together_row, places_row = variables[variable, 2], variables[variable, 3]
            _odds(design, choice, weights, odds)
            if picks == 0:
                for kind in range(types):
                    posterior[kind] *= odds[kind]
                    kept[at + kind] = odds[kind]
                at += width
            for pick in range(picks):
                order[at + pick] = design.picks[choices[choice, 3] + pick]
            for pick in range(picks):
                here = at + pick * width
                places = rows[places_row + min(picks - pick - 1, LAST_PLACE), 0] if places_row >= 0 else ones
                _times(kept, here, odds, 0, factors, places, width)
                if pick < picks - 1:
                    _bring_forward(order, at + pick, at + picks, kept, here, _dot(kept, here, factors, ones, width))
                option = order[at + pick]
                if type_row >= 0:
                    likeliest = 1e-300
                    for kind in range(types):
                        start = rows[type_row, 0] + kind * width
                        posterior[kind] *= factors[start + option] / _dot(kept, here, factors, start, width)
                        likeliest = max(likeliest, posterior[kind])
                    for kind in range(types):
                        posterior[kind] /= likeliest
                odds[option] = 0
                if together_row >= 0:
                    for k in range(width):
                        odds[k] *= factors[uint64(rows[together_row + option, 0] + k)]
            at += picks * width
        for kind in range(1, types):
            posterior[kind] += posterior[kind - 1]
        drawn, point = 0, np.random.random() * posterior[types - 1]
        while drawn < types - 1 and posterior[drawn] <= point:
            drawn += 1

        # Backwards: a pick's error is what was picked less what was expected.
        at = 0
        for choice in range(first, last):
            variable, picks = choices[choice, 0], choices[choice, 4]
            width, type_row = variables[variable, 0], variables[variable, 1]
            together_row, places_row = variables[variable, 2], variables[variable, 3]
            of_type = rows[type_row + drawn, 0] if type_row >= 0 else ones
            for k in range(width):
                errors[k] = 0
            for pick in range(max(picks, 1) - 1, -1, -1):
                option = order[at + pick] if picks else drawn
                if together_row >= 0:
                    _add(own, rows[together_row + option, 0], errors, 0, width, 1.0)
                    touched[together_row + option] = 1
                _times(error, 0, kept, at + pick * width, factors, of_type, width)
                share = np.float32(-1) / _dot(error, 0, factors, ones, width)
                for k in range(width):
                    error[k] *= share
                error[option] += 1
                _add(errors, 0, error, 0, width, 1.0)
                if places_row >= 0:
                    row = places_row + min(picks - pick - 1, LAST_PLACE)
                    _add(own, rows[row, 0], error, 0, width, 1.0)
                    touched[row] = 1
            at += max(picks, 1) * width
            if type_row >= 0:
                _add(own, of_type, errors, 0, width, 1.0)
                touched[type_row + drawn] = 1
            for feature in range(choices[choice, 1], choices[choice, 1] + choices[choice, 2]):
                row = design.feature_rows[feature]
                _add(own, rows[row, 0], errors, 0, width, design.feature_values[feature])
                touched[row] = 1
            for shared in range(variables[variable, 5]):
                row, states = variables[variable, 4] + shared, choices[choice, 5] + shared * width
                for k in range(width):
                    own[uint64(rows[row, 0] + design.states[uint64(states + k)])] += errors[k]
                touched[row] = 1

        if clipping:
            _clip_into(total, own, touched, rows, scales, bounds, lengths, over)


@inner
def _clip_into(
    total: np.ndarray,
    own: np.ndarray,
    touched: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
    bounds: np.ndarray,
    lengths: np.ndarray,
    over: np.ndarray,
) -> None:
    """Move one student's gradient from `own` to `total`, with no part longer than 1."""
    for part in range(len(bounds)):
        lengths[part] = 0
    count = 0
    for row in range(len(rows)):
        if touched[row]:
            start, width = rows[row, 0], rows[row, 1]
            for k in range(uint64(width)):
                own[uint64(start) + k] *= scales[uint64(start) + k]
            lengths[rows[row, 2]] += _dot(own, start, own, start, width)
            touched[row] = 0
            touched[count] = row
            count += 1
    for part in range(len(bounds)):
        lengths[part] = np.sqrt(lengths[part])
        over[part] += lengths[part] > bounds[part]
    for at in range(count):
        row = touched[at]
        start, width, part = rows[row, 0], rows[row, 1], rows[row, 2]
        if np.isfinite(lengths[part]):
            _add(total, start, own, start, width, 1 / max(lengths[part], bounds[part]))
        for k in range(uint64(width)):
            own[uint64(start) + k] = 0
        touched[at] = 0
