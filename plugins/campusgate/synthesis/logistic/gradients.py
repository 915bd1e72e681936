"""The gradient of each student's log-likelihood, over only the few rows of weights that the student touches.

Since a student's gradient is formed whole before the next one's, clipping it costs one more pass over those rows.
The hidden type is drawn from its posterior for that student, which gives the mixture's gradient in expectation.

The arithmetic is on stretches of flat arrays, given as an array, a start and a width, since making a slice would cost
more than the arithmetic on it. Unsigned indices spare numba the check for negative ones, so that loops vectorise.
It is all in one file because numba's cache notices changes only to the file of the function that is called.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, uint64

from campusgate.synthesis.logistic.design import PLACES, Design

LAST_PLACE = len(PLACES) - 1
LOWEST_LOG_ODDS = -40  # against the likeliest option, so that no option's odds round to 0
# Reordering sums lets them vectorise. NaN and infinity keep their meaning, since clipping must notice them.
FAST = {"reassoc", "contract", "arcp", "nsz"}
inlined = njit(fastmath=FAST, error_model="numpy", forceinline=True)
compiled = njit(fastmath=FAST, error_model="numpy")


class Weights(NamedTuple):
    """The model at one step of training."""

    log_odds: np.ndarray
    factors: np.ndarray  # exp(log_odds), and then a row of ones that stands in for a parent that a variable lacks
    types: int


class Clipping(NamedTuple):
    """How each student's gradient is clipped. With no bounds, it is not."""

    scales: np.ndarray  # by weight: what the gradient is multiplied by before its length is measured
    bounds: np.ndarray  # by part


class _Scratch(NamedTuple):
    """Working arrays, which each student uses in turn."""

    pick_odds: np.ndarray  # the odds of every option at each of the student's picks, before the type is counted
    pick_order: np.ndarray  # the options that were picked, in the order guessed for them
    odds: np.ndarray  # by option of the current choice
    pick_error: np.ndarray  # by option: what was picked less what was expected
    choice_error: np.ndarray  # by option: the sum of that over the current choice's picks
    posterior: np.ndarray  # by type, up to a factor
    touched: np.ndarray  # by row of weights: whether the student's gradient reaches it


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def add_gradients(
    design: Design,
    students: np.ndarray,
    seeds: np.ndarray,
    weights: Weights,
    clipping: Clipping,
    total: np.ndarray,
    over_bound: np.ndarray,
) -> None:
    """Add the gradients of `students` to `total`, and to `over_bound` how many were clipped in each part.

    Each student's random draws start from their own seed. Those past the last of `seeds` carry on from the one before.
    """
    scratch = _scratch_for(design, students, weights.types)
    is_clipped = len(clipping.bounds) > 0
    gradient = np.zeros(len(total), np.float32) if is_clipped else total
    for position, student in enumerate(students):
        if position < len(seeds):
            np.random.seed(seeds[position])
        _forward_pass(design, student, weights, scratch)
        student_type = _draw_type(scratch.posterior)
        _backward_pass(design, student, student_type, weights, scratch, gradient)
        if is_clipped:
            _clip_into(total, over_bound, gradient, scratch.touched, design.rows, clipping)


@compiled
def _clip_into(
    total: np.ndarray,
    over_bound: np.ndarray,
    gradient: np.ndarray,
    touched: np.ndarray,
    rows: np.ndarray,
    clipping: Clipping,
) -> None:
    """Add one student's `gradient` to `total` with no part longer than 1, and leave it and `touched` at zero.

    The privacy guarantee rests on this. Each part is divided by its bound or its length, whichever is more. Only
    touched rows are measured and only they are added, so nothing reaches `total` unmeasured.
    """
    scales = clipping.scales
    bounds = clipping.bounds
    touched_rows = np.flatnonzero(touched)

    squared_lengths = np.zeros(len(bounds))
    for index in touched_rows:
        row = rows[index]
        _scale(gradient, row.start, scales, row.start, row.width)
        squared_lengths[row.part] += _dot(gradient, row.start, gradient, row.start, row.width)
    lengths = np.sqrt(squared_lengths)
    for part in range(len(bounds)):
        over_bound[part] += lengths[part] > bounds[part]

    for index in touched_rows:
        row = rows[index]
        # A NaN or an infinity in the sum would show through any noise, so such a part adds nothing.
        if np.isfinite(lengths[row.part]):
            divisor = max(lengths[row.part], bounds[row.part])
            _add(total, row.start, gradient, row.start, row.width, 1 / divisor)
        _zero(gradient, row.start, row.width)
        touched[index] = False


@compiled
def _scratch_for(design: Design, students: np.ndarray, types: int) -> _Scratch:
    """Working arrays that are large enough for any of `students`."""
    widest = 0
    most_odds = 0
    for student in students:
        needed = 0
        for choice in _choices_of(design, student):
            width = design.variables[choice.variable].options
            needed += width * max(choice.picks, 1)
            widest = max(widest, width)
        most_odds = max(most_odds, needed)
    return _Scratch(
        pick_odds=np.zeros(most_odds, np.float32),
        pick_order=np.zeros(most_odds, np.int64),
        odds=np.zeros(widest, np.float32),
        pick_error=np.zeros(widest, np.float32),
        choice_error=np.zeros(widest, np.float32),
        posterior=np.zeros(types),
        touched=np.zeros(len(design.rows), np.bool_),
    )


@compiled
def _forward_pass(design: Design, student: int, weights: Weights, scratch: _Scratch) -> None:
    """Keep the odds at each of a student's picks, and weigh each type by how well it explains the picks."""
    rows = design.rows
    factors = weights.factors
    ones = len(weights.log_odds)
    odds = scratch.odds
    pick_odds = scratch.pick_odds
    order = scratch.pick_order
    posterior = scratch.posterior
    posterior[:] = 1
    at = 0
    for choice in _choices_of(design, student):
        variable = design.variables[choice.variable]
        width = variable.options
        picks = choice.picks
        _zero(odds, 0, width)
        _add_features(odds, choice, width, design.feature_rows, design.feature_values, rows, weights.log_odds)
        _add_shared_parents(odds, choice, variable, design.states, rows, weights.log_odds)
        _exponentiate(odds, width)
        if picks == 0:  # The choice of the hidden type, whose odds are its prior.
            for student_type in range(weights.types):
                posterior[student_type] *= odds[student_type]
                pick_odds[at + student_type] = odds[student_type]
        for pick in range(picks):
            order[at + pick] = design.picks[choice.first_pick + pick]
        for pick in range(picks):
            here = at + pick * width
            places = rows[_places_row(variable, picks - pick)].start if variable.places_row >= 0 else ones
            _multiply(pick_odds, here, odds, 0, factors, places, width)
            if pick < picks - 1:
                total_odds = _dot(pick_odds, here, factors, ones, width)
                _bring_forward(order, at + pick, at + picks, pick_odds, here, total_odds)
            option = order[at + pick]
            if variable.type_row >= 0:
                _weigh_types(posterior, option, pick_odds, here, factors, rows[variable.type_row].start, width)
            odds[option] = 0  # Courses are picked without replacement.
            if variable.together_row >= 0:
                _scale(odds, 0, factors, rows[variable.together_row + option].start, width)
        at += max(picks, 1) * width


@compiled
def _backward_pass(
    design: Design, student: int, student_type: int, weights: Weights, scratch: _Scratch, gradient: np.ndarray
) -> None:
    """Add each pick's error to `gradient`, in every row of weights that bore on the pick, and mark those rows."""
    rows = design.rows
    factors = weights.factors
    ones = len(weights.log_odds)
    pick_error = scratch.pick_error
    choice_error = scratch.choice_error
    touched = scratch.touched
    at = 0
    for choice in _choices_of(design, student):
        variable = design.variables[choice.variable]
        width = variable.options
        picks = choice.picks
        of_type = rows[variable.type_row + student_type].start if variable.type_row >= 0 else ones
        _zero(choice_error, 0, width)
        # Last pick first: a course bears on the picks after it, whose errors `choice_error` then holds.
        for pick in range(max(picks, 1) - 1, -1, -1):
            option = scratch.pick_order[at + pick] if picks else student_type
            if variable.together_row >= 0:
                _add_to_row(gradient, touched, rows, variable.together_row + option, choice_error, 1.0)
            _multiply(pick_error, 0, scratch.pick_odds, at + pick * width, factors, of_type, width)
            _odds_to_error(pick_error, width, _dot(pick_error, 0, factors, ones, width), option)
            _add(choice_error, 0, pick_error, 0, width, 1.0)
            if variable.places_row >= 0:
                _add_to_row(gradient, touched, rows, _places_row(variable, picks - pick), pick_error, 1.0)
        at += max(picks, 1) * width
        if variable.type_row >= 0:
            _add_to_row(gradient, touched, rows, variable.type_row + student_type, choice_error, 1.0)
        for feature in range(choice.first_feature, choice.first_feature + choice.features):
            value = design.feature_values[feature]
            _add_to_row(gradient, touched, rows, design.feature_rows[feature], choice_error, value)
        for parent in range(variable.shared_parents):
            row = variable.first_shared_row + parent
            _add_by_state(
                gradient, rows[row].start, design.states, choice.first_state + parent * width, choice_error, width
            )
            touched[row] = True


@inlined
def _choices_of(design: Design, student: int) -> np.ndarray:
    return design.choices[design.first_choice[student] : design.first_choice[student + 1]]


@inlined
def _places_row(variable: Any, picks_left: int) -> int:
    return variable.places_row + min(picks_left - 1, LAST_PLACE)


@inlined
def _add_features(
    logits: np.ndarray,
    choice: Any,
    width: int,
    feature_rows: np.ndarray,
    feature_values: np.ndarray,
    rows: np.ndarray,
    log_odds: np.ndarray,
) -> None:
    for feature in range(choice.first_feature, choice.first_feature + choice.features):
        _add(logits, 0, log_odds, rows[feature_rows[feature]].start, width, feature_values[feature])


@inlined
def _add_shared_parents(
    logits: np.ndarray, choice: Any, variable: Any, states: np.ndarray, rows: np.ndarray, log_odds: np.ndarray
) -> None:
    """A shared parent has a state for each option, and one weight for each state."""
    width = variable.options
    for parent in range(variable.shared_parents):
        start = rows[variable.first_shared_row + parent].start
        first_state = choice.first_state + parent * width
        for option in range(width):
            logits[option] += log_odds[uint64(start + states[uint64(first_state + option)])]


@inlined
def _exponentiate(logits: np.ndarray, width: int) -> None:
    """Turn log odds into odds against the likeliest option."""
    top = logits[0]
    for option in range(width):
        top = max(top, logits[option])
    for option in range(width):
        logits[option] = np.exp(max(logits[option] - top, np.float32(LOWEST_LOG_ODDS)))


@inlined
def _bring_forward(order: np.ndarray, first: int, last: int, odds: np.ndarray, start: int, total: np.float32) -> None:
    """Guess which of a term's remaining courses was picked next, since no export tells, and swap it to `first`.

    Courses of low odds are equally likely to be next, and one that was all but certain comes early.
    """
    odds_of_others = np.float64(total)
    for at in range(first, last):
        odds_of_others -= odds[start + order[at]]
    wait = (last - first) / max(odds_of_others, 1e-6 * float(total))
    urgency_so_far = 0.0
    chosen = first
    for at in range(first, last):
        expected = wait * odds[start + order[at]]
        urgency = np.sqrt(1 + expected * (1 + expected))
        urgency_so_far += urgency
        if np.random.random() * urgency_so_far < urgency:
            chosen = at
    order[first], order[chosen] = order[chosen], order[first]


@inlined
def _weigh_types(
    posterior: np.ndarray, option: int, odds: np.ndarray, here: int, factors: np.ndarray, first_type: int, width: int
) -> None:
    """Bayes' rule for one pick. The likeliest type is kept at 1, so that a long pathway does not underflow."""
    likeliest = 1e-300
    for student_type in range(len(posterior)):
        start = first_type + student_type * width
        posterior[student_type] *= factors[start + option] / _dot(odds, here, factors, start, width)
        likeliest = max(likeliest, posterior[student_type])
    for student_type in range(len(posterior)):
        posterior[student_type] /= likeliest


@inlined
def _draw_type(posterior: np.ndarray) -> int:
    """A type, in proportion to `posterior`, which is left as its running sum."""
    last = len(posterior) - 1
    for student_type in range(last):
        posterior[student_type + 1] += posterior[student_type]
    point = np.random.random() * posterior[last]
    drawn = 0
    while drawn < last and posterior[drawn] <= point:
        drawn += 1
    return drawn


@inlined
def _odds_to_error(odds: np.ndarray, width: int, total: np.float32, picked: int) -> None:
    """The gradient of a softmax's log: 1 for the option that was picked, less each option's probability."""
    factor = np.float32(-1) / total
    for option in range(width):
        odds[option] *= factor
    odds[picked] += 1


@inlined
def _add_to_row(
    gradient: np.ndarray, touched: np.ndarray, rows: np.ndarray, row: int, error: np.ndarray, factor: Any
) -> None:
    touched[row] = True
    _add(gradient, rows[row].start, error, 0, rows[row].width, factor)


@inlined
def _add_by_state(
    gradient: np.ndarray, start: int, states: np.ndarray, first_state: int, error: np.ndarray, width: int
) -> None:
    for option in range(width):
        gradient[uint64(start + states[uint64(first_state + option)])] += error[option]


@inlined
def _zero(target: np.ndarray, to: int, width: int) -> None:
    for k in range(uint64(width)):
        target[uint64(to) + k] = 0


@inlined
def _add(target: np.ndarray, to: int, source: np.ndarray, start: int, width: int, factor: Any) -> None:
    for k in range(uint64(width)):
        target[uint64(to) + k] += np.float32(factor) * source[uint64(start) + k]


@inlined
def _scale(target: np.ndarray, to: int, factors: np.ndarray, start: int, width: int) -> None:
    for k in range(uint64(width)):
        target[uint64(to) + k] *= factors[uint64(start) + k]


@inlined
def _multiply(target: np.ndarray, to: int, a: np.ndarray, a_at: int, b: np.ndarray, b_at: int, width: int) -> None:
    for k in range(uint64(width)):
        target[uint64(to) + k] = a[uint64(a_at) + k] * b[uint64(b_at) + k]


@inlined
def _dot(a: np.ndarray, a_at: int, b: np.ndarray, b_at: int, width: int) -> np.float32:
    total = np.float32(0)
    for k in range(uint64(width)):
        total += a[uint64(a_at) + k] * b[uint64(b_at) + k]
    return total
