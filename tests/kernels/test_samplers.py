import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from asktell_kernels import sample_bernoulli, sample_categorical, sample_normal
from tests.support import streams
from tests.support.arrays import layouts, noise, on_any_threads

SHAPE, SEED = (20_001, 7), 77
X = noise(SHAPE)
MASK = (noise(SHAPE, seed=1) > 0.5) & (np.arange(7) != 3)


def states(a, b):
    return streams.states(X.size, SEED, a, b).reshape(SHAPE)


def test_normal_actions_follow_their_definition():
    log_std = np.array([-np.inf, -3, -1, 0, 0.5, 1, 50])
    spread = 0.5 * np.exp(np.minimum(log_std, 10))
    expected = X + spread * streams.gaussian(states(0x7DB0E4E9, 0xF4976A00))
    actions = on_any_threads(lambda: sample_normal(X, log_std, SEED, 0.5))
    assert (abs(actions - expected) <= 4e-6 * (1 + spread)).all()


def test_masked_normal_actions_take_the_masked_value():
    expected = np.where(MASK, 9, X + streams.gaussian(states(0x0A006C6B, 0x6FE1D121)))
    assert_allclose(sample_normal(X, 0, SEED, mask=MASK, masked_values=9), expected, atol=4e-6)


@pytest.mark.parametrize(
    ("mask", "a", "b"), [(None, 0xF4021A46, 0x7A8CC64E), (MASK, 0x8C992B7F, 0x1953D0FC)]
)
def test_switches_follow_their_definition(mask, a, b):
    margin = 1 / (1 + np.exp(-X.astype(float) / 0.7)) - streams.uniform(states(a, b))
    expected = (margin > 0) & (True if mask is None else ~mask)
    actions = on_any_threads(lambda: sample_bernoulli(X, SEED, 0.7, mask))
    clear = abs(margin) > 1e-6
    assert_array_equal(actions[clear], expected[clear])


def test_extreme_logits_switch_with_certainty():
    logits = np.tile([-np.inf, -1e30, np.nan, 1e30, np.inf], (100, 1))
    assert (sample_bernoulli(logits, 1) == [0, 0, 0, 1, 1]).all()


@pytest.mark.parametrize("width", [1, 7, 6667])
def test_choices_follow_their_definition(width):
    logits, mask = X.reshape(-1, width), MASK.reshape(-1, width) & (width > 1)
    allowed = np.where(mask, -np.inf, logits.astype(float))
    running = np.exp((allowed - allowed.max(1, keepdims=True)) / 0.7).cumsum(1)
    u = streams.uniform(streams.states(len(logits), SEED, 0x3C6EF372, 0x9B05688C))
    choices = on_any_threads(lambda: sample_categorical(logits, SEED, 0.7, mask))
    assert_array_equal(choices, (running > (u * running[:, -1])[:, None]).argmax(1))


def test_choices_are_drawn_as_often_as_their_softmax_says():
    logits = np.broadcast_to(np.log([1, 2, 50, 7]), (100_000, 4))
    counts = np.bincount(sample_categorical(logits, 3, mask=[0, 0, 1, 0]))
    assert counts[2] == 0
    assert_allclose(counts / 100_000, [0.1, 0.2, 0, 0.7], atol=0.005)


def test_a_scale_of_zero_means_no_noise():
    assert sample_normal([1, 2], 0, 0, 0, [False, True], 5).tolist() == [1, 5]
    assert sample_bernoulli([1, 0, 1], 0, 9e-9, [0, 0, 1]).tolist() == [1, 0, 0]
    assert sample_categorical([np.nan, 1, 3, 3], 0, 0, [1, 0, 0, 0]) == 2


@pytest.mark.parametrize(
    "sample",
    [
        lambda x: sample_normal(x, x, 1),
        lambda x: sample_bernoulli(x, 1),
        lambda x: sample_categorical(x, 1),
    ],
)
def test_strides_do_not_change_the_actions(sample):
    for x in layouts(X[:33]):
        assert_array_equal(sample(x), sample(X)[:33])
    assert sample(X[:0]).size == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample_normal([1, 2], [1, 2, 3], 0), "log_std has shape"),
        (lambda: sample_normal([1], [1], 0, mask=[True]), "given together"),
        (lambda: sample_bernoulli(["a"], 0), "logits must hold real numbers"),
        (lambda: sample_bernoulli([1], 0, np.nan), "scale must be finite"),
        (lambda: sample_categorical([], 0), "last axis"),
        (lambda: sample_categorical([[1], [1]], 0, mask=[[0], [1]]), "row 1: every choice"),
        (lambda: sample_categorical([1, np.nan], 0), "row 0: a logit is nan"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
