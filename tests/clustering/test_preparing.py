import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from asktell_service.errors import Invalid
from tests.support.clustering import MEASUREMENTS, PENGUINS, groups
from tests.support.tables import csv, npy, read

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=40).round(2)


def test_the_penguins_reach_their_best_known_inertia(bench):
    result = bench.cluster(PENGUINS.read_bytes(), k=3, columns=MEASUREMENTS)
    assert result["rows_dropped"] == 2
    assert len(result["labels"]) == 344
    assert [row for row, label in enumerate(result["labels"]) if label < 0] == [3, 271]
    assert result["inertia"] == pytest.approx(379.39, abs=0.01)


def test_planted_segments_are_found_past_ids_scales_and_gaps(bench):
    x, truth = groups([120, 100, 80], width=3)
    table = csv(
        player_id=RANDOM.permutation(300) * 1000,
        name=[f"p{i}" for i in range(300)],
        rate=x[:, 0] / 1e4,
        hours=x[:, 1],
        gold=x[:, 2] * 1e4,
        version=[7] * 300,
        rating=[i if i % 10 == 0 else "" for i in range(300)],
    )
    result = bench.cluster(table, k=3)
    assert adjusted_rand_score(truth, result["labels"]) == 1
    assert result["columns"] == ["rate", "hours", "gold"]
    assert result["rows_dropped"] == 0
    assert {each["column"]: each["reason"] for each in result["left_out"]} == {
        "player_id": "it looks like an id",
        "name": "it holds text",
        "version": "it is constant",
        "rating": "it is mostly empty",
    }
    means = [x[truth == group].mean(axis=0) * [1e-4, 1, 1e4] for group in range(3)]
    np.testing.assert_allclose(result["centers"], means)


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("MatchID", [5, 5, 9, 2] * 10, True),
        ("match", [50_000, 50_001] * 20, True),
        ("n", np.arange(40) * 3 // 2, True),
        ("score", np.arange(40) ** 3, False),
        ("xp", RANDOM.permutation(40) * 20_011 + 10**5, False),
        ("Sample Number", [1, 2] * 20, True),
        ("n", RANDOM.permutation(40) + 1, True),
        ("player", RANDOM.permutation(40) * 7, True),
        ("who", RANDOM.permutation(40) * 977 + 10**6, True),
        ("paid", [5, 5, 9, 2] * 10, False),
        ("gold", RANDOM.permutation(40) * 977, False),
        ("score", np.arange(40) / 4, False),
    ],
)
def test_ids_are_told_from_measurements(name, values, is_id):
    description = read(csv(**{name: values, "x": NOISE})).description
    assert (description.columns[0].left_out is not None) == is_id
    assert (description.id_column == name) == (is_id and len(set(values)) == 40)


def test_a_doubt_about_an_id_is_said_with_its_remedy(bench):
    table = csv(score=np.arange(40) ** 3, match=[1, 2] * 20, x=NOISE)
    assert bench.cluster(table, k=2, transform="none")["warnings"] == [
        "Clustered 'score'; if it is an id, give it to the option id_column.",
        "Left out 'match': it looks like an id. The option columns can name any column to cluster.",
    ]
    assert bench.cluster(table, k=2, id_column="score")["columns"] == ["x"]


@pytest.mark.parametrize(
    "rival",
    [
        {"timestamp": 1_700_000_000 + np.arange(40) * 997},
        {"joined": [f"{1980 + i}-01-31" for i in range(40)]},
        {"team_id": [1, 2] * 20},
    ],
)
def test_rows_are_named_by_what_tells_them_apart(rival):
    table = csv(**rival, player=[f"p{i}" for i in range(39)] + ["p0"], x=NOISE)
    assert read(table).description.id_column == "player"


def test_a_bare_array_keeps_its_scale_and_its_width(bench):
    result = bench.cluster(npy(np.array([[0, 5], [2, 5], [100, 5]])), k=2)
    assert result["centers"] == [[1, 5], [100, 5]]
    assert result["inertia"] == 2


def test_named_text_columns_are_one_hot_encoded(bench):
    table = csv(role=["tank", "mage"] * 10 + ["NA"], x=[1] * 21)
    result = bench.cluster(table, k=2, columns=["ROLE", 1])
    assert result["columns"] == ["role=mage", "role=tank", "x"]
    assert result["centers"] == [[0, 1, 1], [1, 0, 1]]
    assert result["labels"] == [0, 1] * 10 + [-1]
    assert result["clusters"][0]["summary"] == "seldom role=mage, often role=tank"


def test_missing_values_may_take_the_mean(bench):
    table = csv(a=[0, 0, 9, "", 9, 12], b=[0, 0, 50, 50, 50, 50])
    result = bench.cluster(table, k=2, missing="mean", standardize=False)
    assert result["centers"] == [[9, 50], [0, 0]]
    assert result["warnings"] == ["Filled the missing values of 'a' (1) with its mean."]


def test_fewer_distinct_rows_than_k_give_fewer_clusters(bench):
    result = bench.cluster(csv(a=[0.1] * 200 + [0.7] * 49), k=4)
    assert (result["k"], result["sizes"]) == (2, [200, 49])
    assert (result["centers"], result["inertia"]) == ([[0.1], [0.7]], 0)
    assert "only 2 distinct rows" in result["warnings"][0]


@pytest.mark.parametrize("k", [1, "auto"])
def test_one_row_is_one_cluster(bench, k):
    assert bench.cluster(csv(a=[3], b=[4.5]), k=k)["centers"] == [[3, 4.5]]


def test_close_float32_rows_far_from_zero_are_told_apart(bench, monkeypatch):
    monkeypatch.setattr("asktell_service.clustering.features.prepare._FLOAT64_CELLS", 0)
    result = bench.cluster(npy(np.float32([100_000, 100_001, 100_000] * 50)), k=2)
    assert result["labels"] == [0, 1, 0] * 50
    assert (result["centers"], result["inertia"]) == ([[100_000], [100_001]], 0)


TABLE = csv(a=[1.5, 2, ""], b=["", 3.5, 4], word=["x", "y", "z"])


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        (TABLE, {"k": 4}, r"k is 4, more than the dataset's rows \(3\)"),
        (TABLE, {"k": 5000}, "the limit is 4,096"),
        (TABLE, {"columns": ["wrod"]}, "no column 'wrod'; the nearest known name is 'word'"),
        (TABLE, {"columns": ["a", 0]}, "'a' is named twice"),
        (TABLE, {"id_column": "nope"}, "id_column: the dataset has no column"),
        (TABLE, {"missing": "error"}, "column 'a' has missing values"),
        (TABLE, {"init": [[1.0]]}, r"init\[0\] has 1 value, for the 2 columns"),
        (TABLE, {"k": 2, "init": [[1.0, 2.0]]}, "init has 1 centre, but k is 2"),
        (TABLE, {"smooth": 3}, "need order_by"),
        (csv(id=[1, 2], word=["x", "y"]), {}, "no numeric column"),
        (csv(a=[1, 1e200]), {}, "'a' has values beyond"),
    ],
)
def test_a_request_that_cannot_work_is_refused_at_once(bench, table, fields, message):
    with pytest.raises(Invalid, match=message):
        bench.submit(table, **fields)


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        (TABLE, {"k": 2}, "more than the rows without missing values (1)"),
        (csv(a=[1.5, ""], b=["", 2.5]), {"columns": ["a", "b"]}, "no row is left"),
        (csv(a=[f"w{i}" for i in range(300)]), {"columns": ["a"]}, "too many to one-hot"),
    ],
)
def test_what_shows_only_in_the_rows_fails_the_job_with_its_reason(bench, table, fields, message):
    job = bench.run(table, **fields)
    assert job["status"] == "failed"
    assert message in job["error"]
