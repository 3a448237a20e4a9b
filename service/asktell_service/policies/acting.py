"""Running a policy for a game that cannot run the network itself."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from asktell_kernels import random_bits
from asktell_service.errors import Invalid, counted, naming, quote, suggest
from asktell_service.limits import Limits
from asktell_service.policies.observed import policy_named
from asktell_service.schema import WHOLE, Model, Natural
from asktell_service.space import Space
from asktell_service.space.actions import LARGEST_ACTION, Dice
from asktell_service.space.axes import Floats
from asktell_service.space.nested import read_numbers, shape_of
from asktell_service.space.policy import Policy

Noise = Annotated[float, Field(ge=0, le=1e30)]
_ROWS = " By action: one list for all agents, or a list for each."


class Act(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"observations": [[0.1, -2.0]], "masks": {"weapon": [False, True, False, False]}}
            ]
        }
    )

    observations: list[Any] = Field(
        description="For each agent a list of numbers, or an index if observations are discrete."
    )
    trial: Natural | None = Field(None, description="Whose weights. Default: the recommended.")
    policy: str | None = Field(None, description="The parameter's name, if there are several.")
    noise: Noise | dict[str, Noise] = Field(
        0.0, description="For all actions, or by action. 0 is deterministic."
    )
    seed: Annotated[int, Field(ge=0, lt=2**32), WHOLE] | None = Field(
        None, description="Of the noise: send another with every step. Default: drawn."
    )
    masks: dict[str, list[Any]] = Field({}, description="True forbids." + _ROWS)
    masked_values: dict[str, list[Any]] = Field(
        {}, description="What masked continuous values become, if not 0." + _ROWS
    )
    uid: str | None = Field(None, description="409 if the session's is another.")


class Weights(NamedTuple):
    policy: Policy
    values: Floats


def choose_actions(weights: Weights, request: Act, limits: Limits) -> dict[str, Any]:
    policy, agents = weights.policy, len(request.observations)
    _check_size(policy, agents, limits)
    _check_action_names(policy, request)
    outputs = policy.outputs(weights.values, _observations(policy, request.observations))
    if (wild := ~(np.abs(outputs) <= LARGEST_ACTION).all(axis=1)).any():
        raise Invalid(f"observations[{wild.argmax()}] makes the network's outputs overflow")
    seed = secrets.randbits(31) if request.seed is None else request.seed
    seeds = random_bits(len(policy.heads), seed).tolist()  # heads must not share their noise
    actions = {}
    for (name, head), own_seed in zip(policy.heads.items(), seeds, strict=True):
        dice = _dice(request, name, own_seed, head.size)
        with naming(f"masks.{name}"):
            actions[name] = head.sample(outputs[:, policy.head_columns[name]], dice)
    return {"actions": actions, "seed": seed}


def chosen_policy(space: Space, name: str | None) -> Policy:
    if name is not None:
        return policy_named(space, name, "policy")
    policies = [each for each in space.parameters.values() if isinstance(each, Policy)]
    if not policies:
        raise Invalid("this session's space has no parameter of the type policy")
    if len(policies) > 1:
        raise Invalid(f"policy is required, as this session has {len(policies)} of them")
    return policies[0]


def _check_size(policy: Policy, agents: int, limits: Limits) -> None:
    units = sum(outputs for _, outputs in policy.shapes)
    most = min(limits.count, max(1, limits.reply_numbers // units))
    if agents > most:
        limit = "ASKTELL_MAX_COUNT" if most == limits.count else "ASKTELL_MAX_REPLY_NUMBERS"
        raise Invalid(f"observations has {agents} agents, and the limit is {most} ({limit})")


def _check_action_names(policy: Policy, request: Act) -> None:
    for field in ("noise", "masks", "masked_values"):
        given = getattr(request, field)
        for name in given if isinstance(given, Mapping) else ():
            if name not in policy.heads:
                hint = suggest(name, policy.heads)
                raise Invalid(f"{field} names an unknown action {quote(name)}{hint}")
    for name in request.masked_values:
        if policy.heads[name].type != "continuous" or name not in request.masks:
            raise Invalid(f"masked_values.{name} is only for a continuous action with a mask")


def _observations(policy: Policy, given: list[Any]) -> NDArray[Any]:
    if not policy.is_discrete:
        shape = len(given), policy.inputs
        if any(type(each) is not list or len(each) != policy.inputs for each in given):
            each = f"a list of {counted(policy.inputs, 'number')}"
            raise Invalid(f"observations must be a list with one observation an agent, each {each}")
        return read_numbers(given, shape, "observations ").reshape(shape)
    indices = read_numbers(given, [len(given)], "observations ")
    if (wrong := (indices % 1 != 0) | (indices < 0) | (indices >= policy.inputs)).any():
        raise Invalid(f"observations[{wrong.argmax()}] is no index from 0 to {policy.inputs - 1}")
    return indices.astype(np.int64)


def _dice(request: Act, name: str, seed: int, size: int) -> Dice:
    noise = request.noise.get(name, 0.0) if isinstance(request.noise, dict) else request.noise
    agents, mask, values = len(request.observations), None, np.zeros(1)
    if name in request.masks:
        flags = _rows(_as_numbers(request.masks[name]), agents, size, f"masks.{name} ")
        if ((flags != 0) & (flags != 1)).any():
            raise Invalid(f"masks.{name} must hold only true and false, or 1 and 0")
        mask = flags == 1
    if name in request.masked_values:
        values = _rows(request.masked_values[name], agents, size, f"masked_values.{name} ")
    return Dice(seed, noise, mask, np.clip(values, -LARGEST_ACTION, LARGEST_ACTION))


def _rows(given: list[Any], agents: int, size: int, subject: str) -> Floats:
    shape = (size,) if len(shape_of(given)) == 1 else (agents, size)
    return read_numbers(given, shape, subject).reshape(shape)


def _as_numbers(given: Any) -> Any:
    if isinstance(given, list):
        return [_as_numbers(each) for each in given]
    return int(given) if isinstance(given, bool) else given
