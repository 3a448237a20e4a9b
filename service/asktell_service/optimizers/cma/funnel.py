"""A model of the loss as any smooth function of an elliptic distance from its minimum.

A cone or a well is a quadratic only close to its bottom, where noise hides the slope. This model
holds far out too, so all results help to place the minimum.
"""

import numpy as np

from asktell_kernels.search.quadratic import expand, hessian
from asktell_service.optimizers.cma.gaussian import to_points
from asktell_service.optimizers.cma.quadratic import Basis
from asktell_service.optimizers.protocol import Floats

_STEPS = 4
_SLACK = 1.25  # on the variance that noise explains, which is measured on few results
_REACH = 4.0  # from the guess, in spreads
# Priors on one step, as inverse variances: for the minimum, in spreads, and for the axes.
_STIFFNESS_OF_MINIMUM, _STIFFNESS_OF_AXES = 1.0, 10.0
_MOST_CURVING = 4.0  # in one step


def refine(basis: Basis, points: Floats, losses: Floats, guess: Floats, noise: float) -> Floats:
    """The minimum of a funnel through eased points, or `guess` if the funnel is not to be trusted.

    `noise` is the variance that its residuals may have.
    """
    distribution, unit = basis.distribution, losses.std()
    if not (0 < unit < np.inf and noise < np.inf):
        return guess
    eased = distribution.domain.ease(guess[None])
    start, offsets = basis.normals(eased)[0], distribution.indicators(points)
    try:
        minimum, variance = _fit(basis.normals(points), offsets, losses / unit, start, basis.curved)
    except np.linalg.LinAlgError:  # the results lie on too few points, as on settled integers
        return guess
    trusted = variance * unit**2 < _SLACK * noise and np.linalg.norm(minimum - start) < _REACH
    numbers = to_points(basis.gaussian, basis.roots, minimum[None])[0]
    low, high = distribution.eased_box
    if not (trusted and ((low <= numbers) & (numbers <= high)).all()):
        return guess
    eased[0, distribution.ordered] = numbers
    return distribution.domain.unease(eased)[0]


def _fit(
    points: Floats, offsets: Floats, losses: Floats, guess: Floats, curved: int
) -> tuple[Floats, float]:
    """Gauss-Newton from a round funnel at `guess`: the minimum, and the residuals' variance."""
    size = len(guess)
    minimum, axes = guess, np.eye(size)
    stiffness = np.repeat([_STIFFNESS_OF_MINIMUM, _STIFFNESS_OF_AXES], [size, curved])
    for _ in range(_STEPS):
        gaps = (points - minimum) @ axes
        profile, residuals, slopes = _profile(gaps, offsets, losses)
        rows = np.hstack([profile, slopes[:, None] * expand(gaps, offsets[:, :0], curved)[:, 1:]])
        ridge = np.concatenate([np.full(profile.shape[1], 1e-6), stiffness * residuals.var()])
        step = np.linalg.solve(rows.T @ rows + np.diag(ridge), rows.T @ losses)[profile.shape[1] :]
        # The step turns a gap's square g·g into g·(I + H)g + 2 step·g: complete that square.
        changes, directions = np.linalg.eigh(hessian(step[size:], size))
        curvatures = (1 + changes).clip(1 / _MOST_CURVING, _MOST_CURVING)
        shift = directions @ (step[:size] @ directions / np.maximum(curvatures, 1))
        minimum = minimum - np.linalg.solve(axes.T, shift)
        axes = axes @ directions * np.sqrt(curvatures) @ directions.T
    residuals = _profile((points - minimum) @ axes, offsets, losses)[1]
    return minimum, float(residuals @ residuals) / max(1, len(rows) - rows.shape[1])


def _profile(gaps: Floats, offsets: Floats, losses: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit the loss by distance: the terms, the residuals, and the slope over the distance."""
    squares = np.square(gaps).sum(axis=1)
    unit = np.median(squares)
    q = squares / unit
    if not np.isfinite(q).all():  # LAPACK would print its complaint, or never return
        raise np.linalg.LinAlgError
    cone = np.sqrt(q + 0.1)
    terms = np.column_stack([q, cone, np.log1p(q), np.ones(len(q)), offsets])
    weights = np.linalg.lstsq(terms, losses)[0]
    slopes = (2 * weights[0] + weights[1] / cone + 2 * weights[2] / (1 + q)) / unit
    return terms, losses - terms @ weights, slopes
