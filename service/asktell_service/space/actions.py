"""A policy's action heads: how a network's outputs become what an agent does."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from asktell_kernels import sample_bernoulli, sample_categorical, sample_normal
from asktell_service.errors import Invalid
from asktell_service.schema import Model, Positive
from asktell_service.space.array import Numbers
from asktell_service.space.axes import Floats
from asktell_service.space.nested import read_numbers, refuse_above

# Actions are float32, as in game engines.
LARGEST_ACTION = float(np.finfo(np.float32).max)
# A range wider than this stands for none, and says nothing about the size of a good action.
_WIDEST_RANGE = 1e30


class Dice(NamedTuple):
    """What one head needs beside the outputs. The arrays broadcast to (agents, size)."""

    seed: int
    noise: float
    mask: NDArray[np.bool_] | None
    masked_values: Floats


class _Head(Model):
    size: Positive = Field(1, description="How many values there are.")

    def centre_and_unit(self) -> tuple[Floats, Floats]:
        """Where each output starts, and how much of a change in it is a large one."""
        return np.zeros(self.size), np.ones(self.size)


class ContinuousHead(_Head):
    """Real numbers: the outputs, clipped to the bounds."""

    type: Literal["continuous"]
    low: Numbers = Field(-1, description="One number for all values, or a list of `size`.")
    high: Numbers = Field(1, description="Likewise.")

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        refuse_above(("low", self._bound("low")), ("high", self._bound("high")), [self.size])
        return self

    def _bound(self, field: str) -> Floats:
        given = getattr(self, field)
        bound = read_numbers(given, [self.size] if isinstance(given, list) else (), f"{field} ")
        if np.abs(bound).max() > LARGEST_ACTION:
            raise Invalid(f"{field} must be within ±{LARGEST_ACTION:.3g}")
        return bound

    def centre_and_unit(self) -> tuple[Floats, Floats]:
        low, high = (np.broadcast_to(self._bound(end), self.size) for end in ("low", "high"))
        bounded = high - low <= _WIDEST_RANGE
        centre = np.where(bounded, (low + high) / 2, np.clip(0, low, high))
        return centre, np.where(bounded & (low < high), (high - low) / 2, 1)

    def sample(self, outputs: Floats, dice: Dice) -> NDArray[Any]:
        masked_values = None if dice.mask is None else dice.masked_values
        drawn = sample_normal(outputs, 0, dice.seed, dice.noise, dice.mask, masked_values)
        # In float64, so that a bound such as 0.1 is met to the last digit.
        return np.clip(drawn, self._bound("low"), self._bound("high"))


class BinaryHead(_Head):
    """Switches, each 0 or 1: on where its output is positive."""

    type: Literal["binary"]

    def sample(self, outputs: Floats, dice: Dice) -> NDArray[Any]:
        return sample_bernoulli(outputs, dice.seed, dice.noise, dice.mask).astype(np.int64)


class ChoiceHead(_Head):
    """One of `size` options: the index of the largest output."""

    type: Literal["choice"]
    size: Positive = Field(description="How many options there are.")

    def sample(self, outputs: Floats, dice: Dice) -> NDArray[Any]:
        if dice.mask is not None and (stuck := np.atleast_2d(dice.mask).all(axis=1)).any():
            raise Invalid(f"every option of agent {stuck.argmax()} is masked")
        return sample_categorical(outputs, dice.seed, dice.noise, dice.mask)


Head = Annotated[ContinuousHead | BinaryHead | ChoiceHead, Field(discriminator="type")]
