"""Columns that standardizing alone gets wrong: long tails, flags and rounding."""

import numpy as np
import orjson
import pytest
from sklearn.metrics import adjusted_rand_score
from sqlalchemy import update

from asktell_service.clustering.features.rounding import is_constant
from asktell_service.clustering.features.tails import find_knee
from asktell_service.errors import Conflict
from asktell_service.store.clustering.tables import clusterings
from tests.support.tables import csv

SEEDS = range(4)


def players(seed, rows=600):
    """Casual players, regulars and whales, each a few times the last in spend and hours."""
    random = np.random.default_rng(seed)
    truth = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    logs = np.array([[0, 0.5, 1], [2, 3, 4], [6, 4, 2.5]])[truth] + random.normal(0, 0.6, (rows, 3))
    return dict(zip(["spend", "hours", "matches"], np.exp(logs).T, strict=True)), truth


def oddities(seed, rows=600):
    random = np.random.default_rng([seed, 1])
    flags = {f"flag{i}": 1 * (random.random(rows) < p) for i, p in enumerate([0.01, 0.03, 0.2])}
    bonus, drop = 500 * (random.random(rows) < 0.01), random.choice([0.3, 0.1 + 0.2], rows)
    bans = random.choice(3, rows, p=[0.97, 0.02, 0.01])
    return flags | {"bonus": bonus, "bans": bans, "drop": drop}


@pytest.mark.parametrize("seed", SEEDS)
def test_groups_are_found_past_long_tails_flags_and_rounding_together(bench, seed):
    columns, truth = players(seed)
    table = csv(**columns, **oddities(seed))
    result = bench.cluster(table, k=3)
    assert adjusted_rand_score(truth, result["labels"]) > 0.9
    assert result["compressed"] == ["spend", "hours", "matches"]
    assert result["left_out"] == [{"column": "drop", "reason": "it is constant"}]
    assert adjusted_rand_score(truth, bench.cluster(table, k=3, transform="none")["labels"]) < 0.6


@pytest.mark.parametrize("seed", SEEDS)
def test_flags_that_go_together_outweigh_a_column_of_noise(bench, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(3, 600, p=[0.8, 0.1, 0.1])
    owns = {f"item{i}": 1 * ((truth == i % 3) ^ (random.random(600) < 0.03)) for i in range(6)}
    result = bench.cluster(csv(**owns, age=random.normal(30, 8, 600)), k=3)
    assert adjusted_rand_score(truth, result["labels"]) > 0.85


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.55, 0.27, 0.14, 0.03, 0.01]])
def test_a_category_weighs_the_same_as_flags_and_as_text(bench, shares):
    random = np.random.default_rng(0)
    truth, kind = random.integers(3, size=300), random.choice(len(shares), 300, p=shares)
    kills, deaths = random.normal(np.array([[3, 3], [9, 3], [3, 9]])[truth], 0.8).T
    flags = {f"class{i}": 1 * (kind == i) for i in range(len(shares))}
    table = csv(kills=kills, deaths=deaths, **flags, kind=[f"c{i}" for i in kind])
    as_text = bench.cluster(table, k=3, columns=["kills", "deaths", "kind"])
    assert bench.cluster(table, k=3)["inertia"] == pytest.approx(as_text["inertia"])
    assert adjusted_rand_score(truth, as_text["labels"]) > 0.95


def test_compressed_columns_are_given_and_taken_in_the_users_units(bench):
    columns, truth = players(0)
    rows, table = np.column_stack(list(columns.values())), csv(**columns)
    result = bench.cluster(table, k=3)
    assert "Compressed the long tail of 'spend', 'hours', 'matches'" in result["warnings"][0]
    medians = [np.median(rows[truth == group], axis=0) for group in range(3)]
    np.testing.assert_allclose(result["centers"], medians, rtol=0.2)
    np.testing.assert_allclose(result["means"], rows.mean(axis=0))
    assert "high spend" in result["clusters"][2]["summary"]
    assert "spend" not in result["clusters"][1]["summary"].replace("high spend", "")
    assert bench.predict(result, rows.tolist())["labels"] == result["labels"]
    assert bench.predict(result, result["centers"])["distances"] == pytest.approx([0] * 3, abs=1e-9)
    again = bench.cluster(table, init=result["centers"], max_iterations=0)
    assert again["labels"] == result["labels"]
    assert bench.cluster(table, k=3, standardize=False)["compressed"] == []


def test_a_gap_in_a_compressed_column_is_filled_with_a_typical_value(bench):
    result = bench.cluster(csv(**players(0)[0]), k=3, missing="mean")
    filled, typical = bench.predict(result, [[None] * 3, result["overall"]])["distances"]
    assert filled == pytest.approx(typical)


SHAPES = {
    "log-normal": (lambda r: r.lognormal(0, 1.5, 500), True),
    "mostly zero": (lambda r: r.lognormal(2, 1.5, 2000) * (r.random(2000) < 0.1), True),
    "whole numbers": (lambda r: r.lognormal(1, 1.5, 500).round(), True),
    "gains and losses": (lambda r: r.lognormal(0, 2, 500) * r.choice([-1, 1], 500), True),
    "Gaussian": (lambda r: r.normal(0, 1, 500), False),
    "small counts": (lambda r: r.poisson(1, 500) * 1.0, False),
    "a mistake": (lambda r: np.append(r.normal(5, 1, 500), 1e6), False),
    "small far groups": (
        lambda r: r.normal(r.choice([3, 30, 90], 900, p=[0.9, 0.08, 0.02])),
        False,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_a_column_that_widens_with_its_values_is_compressed(shape):
    draw, has_tail = SHAPES[shape]
    assert {find_knee(draw(np.random.default_rng(seed))) > 0 for seed in SEEDS} == {has_tail}


@pytest.mark.parametrize(
    ("low", "high", "constant"),
    [
        (0.3, 0.1 + 0.2, True),
        (0.3, float(np.float32(0.3)), True),
        (0, 0.1 + 0.2 - 0.3, True),
        (-5.55112e-17, 1.11022e-16, True),
        (1.3e-15, 2.9e-15, False),
        (51.5001, 51.5002, False),
        (1.7e9, 1.7e9 + 0.5, False),
        (1e15, 1e15 + 1, False),
    ],
)
def test_rounding_is_told_from_spread(low, high, constant):
    assert is_constant(low, high) == constant


def test_rounding_has_no_weight_in_a_column_that_is_asked_for(bench):
    table = csv(x=[0, 0.1, 0.2, 0.3, 0.7, 0.8, 0.9, 1], drop=[0.3, 0.1 + 0.2] * 4)
    assert bench.cluster(table, k=2, columns=["x", "drop"])["labels"] == [0] * 4 + [1] * 4


def test_a_job_stored_without_a_transform_has_none_and_keeps_its_name(bench):
    dataset = bench.upload(csv(**players(0)[0]))
    name = bench.submit(dataset=dataset, k=3)
    fields = {"dataset": dataset, "k": 3}

    def age(connection):
        stored = orjson.loads(
            connection.execute(clusterings.select().filter_by(name=name)).one().request
        )
        del stored["transform"]
        text = orjson.dumps(stored).decode()
        connection.execute(update(clusterings).filter_by(name=name).values(request=text))

    bench.database.write(age)
    assert bench.submit(name=name, **fields) == name
    with pytest.raises(Conflict):
        bench.submit(name=name, transform="auto", **fields)
    bench.runner.run_next()
    assert (bench.job(name)["transform"], bench.job(name)["result"]["compressed"]) == ("none", [])
