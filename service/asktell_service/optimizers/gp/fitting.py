"""Fit a process to losses: choose their warp, discount outliers, and go on from the last fit."""

from typing import NamedTuple

import numpy as np

from asktell_service.models.covariance import Mask
from asktell_service.models.gaussian_process import GaussianProcess, Prior, fit
from asktell_service.optimizers.gp import warps
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import part

_EXACT = Prior(noise=1e-6, noise_deviation=4.0, structure=2.5)
_NOISY = Prior(noise=0.1, noise_deviation=2.0, structure=2.5)
_WARM_STEPS, _COLD_STEPS = 4, 20  # of descent on the settings
_ROWS_A_SKIP = 50  # for each this many results, one more model in a row reuses the settings
_COLD_EVERY = 10  # fits
_CLEARLY_LIKELIER = 2.0  # in logs
_OUTLIER = 3.0  # robust standard deviations


@part("gp.fit")
class Fit(NamedTuple):
    """What a model found, for the next one to start from."""

    settings: Floats
    warp: int
    lengths: Floats  # in inputs
    earlier: int  # models before it
    success: Floats | None = None  # the settings of the process of successes


def fit_losses(
    x: Floats, losses: Floats, worth: Floats, unordered: Mask, noisy: bool, last: Fit | None
) -> tuple[GaussianProcess, int]:
    """The process of the finite `losses`, each `worth` so many runs, and its warp's number."""
    prior, (warped, jacobians) = _NOISY if noisy else _EXACT, warps.warp(losses, noisy)
    settings = last.settings if last else prior.usual(unordered.size)
    fits, skipped = divmod(last.earlier + 1, 1 + len(x) // _ROWS_A_SKIP) if last else (0, 0)
    if last and skipped:
        y, warp = warped[:, [last.warp]], last.warp
        process = GaussianProcess(x, y, unordered, settings, worth)
        if noisy and (runs := _trust(process, 0)).min() < 1:
            process = GaussianProcess(x, y, unordered, settings, runs * worth)
        return process, warp
    process = GaussianProcess(x, warped, unordered, settings, worth)
    warp = int((process.surprise() - jacobians).argmin())
    runs = _trust(process, warp) * worth if noisy else worth
    steps = _WARM_STEPS if last else _COLD_STEPS
    process = fit(x, warped[:, [warp]], unordered, prior, start=settings, steps=steps, runs=runs)
    if fits % _COLD_EVERY == 1:  # settings that were fitted to one warp keep favouring it
        cold = fit(x, warped[:, :1], unordered, prior, steps=_COLD_STEPS, runs=runs)
        if cold.surprise()[0] + _CLEARLY_LIKELIER < process.surprise()[0] - jacobians[warp]:
            return cold, 0
    return process, warp


def _trust(process: GaussianProcess, output: int) -> Floats:
    """What share of a run each row counts for: little if the others predict it very badly."""
    errors, variances = process.left_out()
    squares = np.square(errors[:, output]) / variances[:, output]
    bar = _OUTLIER**2 * 2.2 * np.median(squares)  # 2.2 medians of χ² make its mean
    return (
        np.maximum((bar / np.maximum(squares, bar)) ** 3, 1e-4)
        if bar > 0
        else np.ones(len(squares))
    )
