import numpy as np
import pytest

from asktell_service.models.gaussian_process import EXACT, GaussianProcess, fit
from asktell_service.models.inputs import Inputs
from testbed.searches import floats, make_space

UNORDERED = np.array([False, False, True])
SETTINGS = np.log([0.4, 0.9, 1.3, 0.01])


def sample(count, seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random((count, 2)), rng.integers(0, 3, count)])
    return x, np.column_stack([np.sin(4 * x[:, 0]) + x[:, 2], 1e6 * x[:, 1] ** 2])


def matern(a, b):
    gaps = np.where(UNORDERED, a[:, None] != b, a[:, None] - b) / np.exp(SETTINGS[:3])
    r = np.sqrt(5 * np.square(gaps).sum(axis=2))
    return (1 + r + r**2 / 3) * np.exp(-r)


def test_predictions_are_the_textbook_posterior():
    (x, y), (new, _), runs = sample(20), sample(5, seed=1), np.arange(1.0, 21)
    process = GaussianProcess(x, y, UNORDERED, SETTINGS, runs)
    inverse, cross = np.linalg.inv(matern(x, x) + np.diag(0.01 / runs)), matern(new, x)
    level = inverse.sum(axis=0) @ y / inverse.sum()
    covariance = matern(new, new) - cross @ inverse @ cross.T
    mean, variance = process.predict(new)
    assert mean == pytest.approx(level + cross @ inverse @ (y - level))
    assert process.signal == pytest.approx(np.diag((y - level).T @ inverse @ (y - level)) / 20)
    assert variance == pytest.approx(np.outer(covariance.diagonal(), process.signal))
    assert process.covariance(new, new) == pytest.approx(covariance)
    assert process.left_out().mean == pytest.approx(
        inverse @ (y - level) / inverse.diagonal()[:, None]
    )


@pytest.mark.parametrize("structure", [[], [0.3, -0.5, 1.0, 0.2, -1.0, 0.6, 0.8]])
def test_gradients_match_differences(structure):
    settings = np.insert(SETTINGS, 3, structure)
    (x, y), (new, _) = sample(20), sample(4, seed=1)
    process = GaussianProcess(x, y, UNORDERED, settings)
    (_, variance), slopes = process.gradients(new)
    assert variance[:, 0] == pytest.approx(
        process.covariance(new, new).diagonal() * process.signal[0]
    )
    for j, step in enumerate(1e-6 * np.eye(3)[:2]):
        rise = np.subtract(process.predict(new + step), process.predict(new - step))
        assert np.array(slopes)[..., j] == pytest.approx(rise / 2e-6, rel=1e-4)
    surprises = [
        [GaussianProcess(x, y, UNORDERED, settings + s).surprise().sum() for s in (step, -step)]
        for step in 1e-6 * np.eye(settings.size)
    ]
    assert process.surprise_gradient() == pytest.approx(-np.diff(surprises)[:, 0] / 2e-6, rel=1e-4)


def test_pending_inputs_shrink_the_variance_as_results_would_and_keep_the_mean():
    (x, y), (new, _) = sample(20), sample(5, seed=1)
    before = GaussianProcess(x[:15], y[:15], UNORDERED, SETTINGS)
    after = GaussianProcess(x, y, UNORDERED, SETTINGS)
    mean, variance = before.with_pending(x[15:]).predict(new)
    assert mean == pytest.approx(before.mean(new))
    assert variance / before.signal == pytest.approx(after.predict(new).variance / after.signal)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_finds_the_noise_and_the_input_that_matters(seed):
    x, y = sample(80, seed)
    noisy = np.sin(6 * x[:, :1]) + np.random.default_rng(seed).normal(0, 0.1, (80, 1))
    process = fit(x, noisy, UNORDERED)
    assert np.sqrt(process.noise) == pytest.approx(0.1, rel=0.3)
    assert process.lengths[1:].min() > 5 * process.lengths[0]
    assert fit(x, y, UNORDERED, EXACT).noise[0] < 1e-5


def test_repeated_inputs_and_constant_outputs_are_fitted():
    x = np.repeat(sample(3)[0], 30, axis=0)
    process = fit(x, np.column_stack([x[:, 0], np.full(90, 7.0)]), UNORDERED, EXACT)
    assert process.with_pending(x).mean(x[:1])[0] == pytest.approx([x[0, 0], 7], rel=1e-4)


def test_a_range_is_one_wide_unless_its_scale_is_small():
    space = make_space(
        a=floats(1, 1000, log=True),
        b=floats(0, 100, start=10, scale=2),
        c={"type": "int", "low": 0, "high": 1},
        d={"type": "choice", "values": ["x", "y", "z"]},
        e={"type": "float"},
    )
    inputs, points = Inputs(space), space.scatter(0, 20)
    assert inputs.high - inputs.low == pytest.approx([1, 10, 1, 2, np.inf])
    assert space.values(inputs.points(inputs.of(points))) == pytest.approx(space.values(points))
