import inspect

import numpy as np
import pytest

import asktell_kernels
from asktell_kernels import Clip, ScaleShift, fill_uniform, resample

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
GOOD = {
    **dict.fromkeys(("x", "grad", "logits", "mean", "log_std"), TABLE),
    **{"n": 2, "seed": 1, "k": 2, "size": 2, "std": 1, "half_width": 1, "fraction_bits": 1},
    **{"low": 0, "high": 1, "out": TABLE.copy(), "labels": [0, 1], "q": np.int8([0, 1])},
}
WRONG = {int: (None, "2", 2.0, [2, 2]), float: (None, "2", 2j, [2, 2])}
NUMBERS = [
    (function, name, parameter.annotation)
    for function in filter(inspect.isfunction, vars(asktell_kernels).values())
    for name, parameter in inspect.signature(function).parameters.items()
    if parameter.annotation in (int, float)
]


@pytest.mark.parametrize(("function", "name", "kind"), NUMBERS)
def test_a_number_of_the_wrong_type_is_refused_by_name(function, name, kind):
    parameters = inspect.signature(function).parameters.values()
    good = {each.name: GOOD[each.name] for each in parameters if each.default is each.empty}
    for wrong in WRONG[kind]:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            function(**good | {name: wrong})


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: resample(TABLE, 2.5), "size"),
        (lambda: resample(TABLE, (2, None)), "size"),
        (lambda: resample(TABLE, 2, post=Clip(0, 1)), "post"),
        (lambda: resample(TABLE, 2, post=[ScaleShift(None)]), r"post\[0\]\.scale"),
        (lambda: Clip(None, 1), "low"),
        (lambda: fill_uniform(np.zeros(2, int), 1, 0, None), "high"),
    ],
)
def test_sizes_steps_and_bounds_of_the_wrong_type_are_refused_by_name(call, name):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        call()
