"""Whether labels belong to a model, judged from its output on their rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from scipy import optimize

from skprune._base.typing import Array

_Z_SCORE, _LEAST_ROWS = 4.0, 30
# A model is sure of itself where its output varies by this share of what the labels could.
_SURE = 0.35
# Labels that follow less than this share of the output's moves have nothing to do with it.
_UNRELATED = 0.15
# No drift of a population moves a target by this factor, or by this many of its spreads.
_OTHER_SCALE = 8.0
# Labels are not followed at all once this share of the squared error is bias.
_MOST_BIAS = 0.05

_ADVICE = "Or leave y out, to stay close to the model's own predictions."
_known_to_belong = ContextVar("known_to_belong", default=False)


@contextmanager
def trained_on_these_labels(known: bool) -> Iterator[None]:
    """Labels that we trained the model on are its own, however badly it has learnt them."""
    token = _known_to_belong.set(known)
    try:
        yield
    finally:
        _known_to_belong.reset(token)


def check_labels(output: Array, y: Array, weights: Array | None = None) -> None:
    """Refuse labels that plainly are not what the model predicts, naming the likely cause.

    A weak model passes, and so does one with class weights, an offset or a drifted population.

    Parameters
    ----------
    output : array
        Probabilities of shape (rows, classes), or values.
    y : array of shape (rows,)
        Class indices, or values.
    weights : array of shape (rows,), optional
    """
    shares = _shares(weights, len(y))
    if _known_to_belong.get() or shares @ shares > 1 / _LEAST_ROWS:
        return
    predicted, truth = _centred(output, y, shares)
    slope, error = _slope(predicted, truth, shares)
    if output.ndim == 2:
        _check_order(predicted, truth, shares)
        sure = _SURE * (1 - np.sum((shares @ output) ** 2))
    else:
        _check_scale(output, y, shares, slope, error)
        sure = _SURE * _square(truth, shares)
    unrelated = slope < _Z_SCORE * error and slope + _Z_SCORE / 2 * error < _UNRELATED
    if unrelated and _square(predicted, shares) > sure:
        raise ValueError(
            "y has nothing to do with what the model predicts for X. The rows may have been "
            "shuffled or sorted without their labels, the columns may be in another order, or y "
            "may be another target. Check that X and y line up; if they do, the model has only "
            f"memorised its training rows. {_ADVICE}"
        )


def label_trust(output: Array, y: Array, weights: Array | None = None) -> float:
    """How far a refit may follow the labels without leaving the model, from 0 to 1.

    It is 1 for a model that is right on average, at every level of its output, and falls as the
    part of its error that is bias grows: from an offset, lost training weights, or a loss whose
    best answer is not the mean. It is 0 for labels that are the model's own decisions or values.
    Arguments are as for `check_labels`; put any class weights into `weights`.
    """
    if echoes(output, y):
        return 0.0
    shares = _shares(weights, len(y))
    predicted, truth = _centred(output, y, shares)
    spread = _square(predicted, shares)
    slope, error = _slope(predicted, truth, shares)
    residuals = (y[:, None] - output[:, None]) if output.ndim == 1 else _one_hot(y, output) - output
    squares = _square(residuals, shares)
    bias = np.sum((shares @ residuals) ** 2) - _Z_SCORE**2 * squares * (shares @ shares)
    # Averaging flattens a model and overfitting steepens it, each by up to about a factor of two.
    nearest = np.clip(1, slope - 2 * error, slope + 2 * error)
    bias = max(bias, 0) + spread * (nearest - np.clip(nearest, 0.5, 2)) ** 2
    unbiased = 1 - bias / (_MOST_BIAS * squares + 1e-300)
    return float(np.clip(min(unbiased, 2 * nearest), 0, 1))


def echoes(output: Array, y: Array) -> bool:
    """Whether `y` is just the model's own predictions, and so says nothing of its doubts.

    On a model's training rows, true labels may be so too.
    """
    if output.ndim == 1:
        return bool(np.allclose(y, output, rtol=0, atol=1e-3 * output.std()))
    top = output.max(axis=1)
    return bool((output[np.arange(len(y)), y] >= top - 1e-6).all())


def _check_order(predicted: Array, truth: Array, shares: Array) -> None:
    """Refuse labels that follow the probabilities far better under other names."""
    together = (truth.T * shares) @ predicted
    _, order = optimize.linear_sum_assignment(together, maximize=True)
    gains = shares * np.einsum("ij,ij->i", truth, predicted[:, order] - predicted)
    clear = gains.sum() > (_Z_SCORE + 1) * np.linalg.norm(gains)
    if clear and gains.sum() > _UNRELATED * _square(predicted, shares):
        wrong = int(np.argmax(together[np.arange(len(order)), order] - together.diagonal()))
        raise ValueError(
            f"The rows that y puts in class number {wrong} are those that the model puts in class "
            f"number {order[wrong]} (counting from 0), so the labels seem to be coded in another "
            f"order. Code them as they were in training. {_ADVICE}"
        )


def _check_scale(output: Array, y: Array, shares: Array, slope: float, error: float) -> None:
    means = shares @ output, shares @ y
    spreads = [np.sqrt(shares @ (own - shares @ own) ** 2) for own in (output, y)]
    if (
        slope - _Z_SCORE * error > _OTHER_SCALE
        or slope + _Z_SCORE * error < -0.5
        or spreads[0] > _OTHER_SCALE * spreads[1]
        or abs(means[0] - means[1]) > _OTHER_SCALE * max(spreads)
    ):
        raise ValueError(
            f"y has mean {means[1]:.4g} and spread {spreads[1]:.4g}, but the model predicts mean "
            f"{means[0]:.4g} and spread {spreads[0]:.4g}. It may have been trained on a "
            "logarithm, in other units, with the other sign or with an offset. Pass y as the "
            f"model saw it. {_ADVICE}"
        )


def _shares(weights: Array | None, n_rows: int) -> Array:
    return np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()


def _one_hot(y: Array, output: Array) -> Array:
    return y[:, None] == np.arange(output.shape[1])


def _centred(output: Array, y: Array, shares: Array) -> list[Array]:
    pair = (output[:, None], y[:, None]) if output.ndim == 1 else (output, _one_hot(y, output))
    return [own - shares @ own for own in pair]


def _square(columns: Array, shares: Array) -> float:
    return float(np.einsum("i,ij,ij->", shares, columns, columns))


def _slope(predicted: Array, truth: Array, shares: Array) -> tuple[float, float]:
    """How far the labels move with the output, and the standard error of that."""
    spread = _square(predicted, shares)
    if spread <= 1e-20 * _square(truth, shares):
        return 1.0, np.inf
    slope = float(np.einsum("i,ij,ij->", shares, predicted, truth)) / spread
    terms = shares * np.einsum("ij,ij->i", predicted, truth - slope * predicted)
    # A class too rare to have shown up would make the rows look certain.
    by_chance = np.sqrt(
        _square(truth - slope * predicted, shares) * (shares @ shares) / spread / truth.shape[1]
    )
    return slope, float(max(np.linalg.norm(terms) / spread, by_chance))
