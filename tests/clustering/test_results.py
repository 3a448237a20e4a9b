import csv as csv_module
import json

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score, silhouette_score

from asktell_service.clustering.datasets import catalog
from asktell_service.clustering.jobs import queue
from asktell_service.clustering.jobs.labels import Labels
from asktell_service.errors import Invalid
from tests.support.clustering import groups
from tests.support.tables import csv, npy

PLAYERS = csv(
    name=["ann", "bo", "cy", "di", "ed", "flo"],
    kills=[1, 2, 3, 21, 23, ""],
    deaths=[9, 9, 9, 1, 1, 5],
)


def test_each_cluster_says_what_sets_it_apart_and_who_is_typical(bench):
    result = bench.cluster(PLAYERS, k=2)
    assert (result["sizes"], result["centers"]) == ([3, 2], [[2, 9], [22, 1]])
    small = result["clusters"][1]
    assert (small["share"], small["summary"]) == (0.4, "low deaths, high kills")
    assert result["clusters"][0]["typical"][0] == {
        "row": 1,
        "id": "bo",
        "distance": pytest.approx(0),
        "values": {"kills": 2, "deaths": 9},
    }


def test_clusters_that_stand_out_alike_are_told_apart_by_their_values(bench):
    table = csv(paid=["$1", "$2"] * 20 + ["$50"] * 5 + ["$90"] * 3)
    summaries = [
        each["summary"] for each in bench.cluster(table, k=3, transform="none")["clusters"]
    ]
    assert summaries == ["low paid", "high paid (about $50)", "high paid (about $90)"]


@pytest.mark.parametrize(("width", "k"), [(1, 30), (3, 60)])
def test_no_two_clusters_have_the_same_summary(bench, width, k):
    rows = 1e6 + np.random.default_rng(0).normal(size=(300, width))
    clusters = bench.cluster(npy(rows), k=k, restarts=1)["clusters"]
    assert len({frozenset(each["summary"].split(", ")) for each in clusters}) == k


@pytest.mark.parametrize("count", [3, 14])
def test_auto_finds_the_number_of_groups(bench, count):
    x, truth = groups([15] * count, width=5)
    result = bench.cluster(npy(x), k="auto")
    best = max(result["scores"], key=lambda score: score["silhouette"])
    assert result["k"] == best["k"] == count
    assert best["silhouette"] == pytest.approx(silhouette_score(x, truth))


def test_auto_says_when_there_are_no_groups(bench):
    result = bench.cluster(npy(np.random.default_rng(0).normal(size=(150, 10))), k="auto")
    assert "no clear groups" in result["warnings"][0]


def test_auto_does_not_give_each_whole_number_a_cluster(bench):
    truth = np.arange(300) % 3
    kills = np.array([3, 10, 30])[truth] + np.random.default_rng(0).normal(size=300).round()
    assert bench.cluster(csv(kills=kills))["labels"] == truth.tolist()
    assert bench.cluster(csv(kills=np.random.default_rng(0).poisson(5, 300)))["k"] <= 6
    stars = bench.cluster(csv(stars=[1, 3, 5] * 20))
    assert (stars["k"], stars["warnings"]) == (3, [])


@pytest.mark.parametrize("size", [20, 4000])
def test_extreme_rows_are_named_and_do_not_choose_k(bench, monkeypatch, size):
    monkeypatch.setattr("asktell_service.clustering.fitting.choose_k._SAMPLE_ROWS", 100)
    x, truth = groups([size + 1, size])
    x = np.vstack([x, [[9e5, 9e5], [9e5, 9e5 + 1]]])
    names = [*(f"p{i}" for i in truth.cumsum() + np.arange(len(truth))), "odd", "odder"]
    table = csv(name=names, a=x[:, 0], b=x[:, 1])
    result = bench.cluster(table)
    assert result["labels"] == [*truth, 2, 2]
    assert max(result["scores"], key=lambda score: score["silhouette"])["k"] == 3
    assert "Cluster 2 is only 2 rows far from all others: 'odd" in result["warnings"][-1]
    assert "Cluster 1 is only 2 rows" in bench.cluster(table, k=2)["warnings"][-1]


def test_with_no_iterations_the_rows_are_only_labelled(bench):
    result = bench.cluster(csv(a=[0, 1, 8.5]), init=[[2.0], [7.0]], max_iterations=0)
    assert (result["centers"], result["labels"], result["warnings"]) == ([[2], [7]], [0, 0, 1], [])


def test_a_default_job_escapes_local_optima(bench):
    x, truth = groups([20] * 50, width=3)
    assert adjusted_rand_score(truth, bench.cluster(npy(x), k=50)["labels"]) == 1
    # The best of ten starts of scikit-learn's KMeans is about 1,165,200.
    assert bench.cluster(npy(load_digits().data), k=10)["inertia"] < 1_165_200 * 1.005


def test_given_centres_are_in_the_users_units(bench):
    table = csv(a=[0, 1000, 2000, 3000.5])
    assert bench.cluster(table, init=[[2900.0], [3000.0]])["centers"] == [[1000], [3000.5]]
    assert bench.cluster(table, init=[[0.0], [1000.0], [2500.0]])["labels"] == [1, 2, 0, 0]


def test_boxes_give_their_corners_in_the_users_units(bench):
    result = bench.cluster(PLAYERS, k=2, method="boxes")
    assert (result["mins"], result["maxs"]) == ([[1, 9], [21, 1]], [[3, 9], [23, 1]])
    assert bench.predict(result, [[20, 2]])["labels"] == [1]


def test_a_table_of_many_chunks_lines_up_with_its_labels(bench):
    x, truth = groups([90_000, 50_000, 7])
    x[::1000, 1] = np.nan
    truth[::1000] = -1
    result = bench.cluster(npy(x), k=3)
    assert result["labels"] == truth.tolist()
    kept = truth >= 0
    spread = x[kept] - np.array(result["centers"])[truth[kept]]
    assert result["inertia"] == pytest.approx(np.square(spread).sum())
    nearest = np.flatnonzero(kept)[np.where(truth[kept] == 1, np.hypot(*spread.T), 99).argmin()]
    assert result["clusters"][1]["typical"][0]["row"] == nearest

    members = Labels(bench.service, result["name"]).members(2, 0, 100)
    assert [member["row"] for member in members] == np.flatnonzero(truth == 2).tolist()
    assert [list(member["values"].values()) for member in members] == x[truth == 2].tolist()

    drawn = json.loads(queue.finished(bench.service, result["name"], "map")[1])
    assert len(drawn["x"]) == 2000
    assert drawn["labels"] == truth[drawn["rows"]].tolist()
    assert drawn["labels"].count(2) == 7
    np.testing.assert_allclose(drawn["y"], x[drawn["rows"], 1])


def test_the_map_of_many_columns_is_their_principal_plane(bench):
    x, _ = groups([30, 20, 10], width=20)
    drawn = json.loads(queue.finished(bench.service, bench.cluster(npy(x), k=3)["name"], "map")[1])
    variances = np.linalg.eigvalsh(np.cov(x.T))[::-1]
    explained = [axis["explained"] for axis in drawn["axes"]]
    np.testing.assert_allclose(explained, variances[:2] / variances.sum())


@pytest.mark.parametrize(
    ("ids", "written"),
    [
        (["=1+1", "@x", "a b", "-"], ["'=1+1", "'@x", "a b", "'-"]),
        (["76561198000000001", "76561198000000002", "3", "4"], None),
        (["NA", "null", "TRUE", "2E2"], None),
        (["2E2", "1.10", "3", "4k"], None),
        (["007", "008", "009", "010"], None),
        (["10000000000", "-2", "3", "4"], None),
    ],
)
def test_ids_reach_the_labels_file_as_written_but_never_as_formulas(bench, ids, written):
    result = bench.cluster(csv(**{"=id": ids, "x": [0, 0, 0, 9]}), k=2, id_column="=id")
    text = b"".join(Labels(bench.service, result["name"]).as_csv()).decode()
    expected = [["'=id", "cluster"], *map(list, zip(written or ids, "0001", strict=True))]
    assert list(csv_module.reader(text.splitlines())) == expected


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("name", ["1337", "TRUE", "007", "NA"]),
        ("who", ["NA", "null", "TRUE", "2E2"]),
        ("who", ["NA", "17", "+18", "null"]),
    ],
)
def test_ids_that_look_like_numbers_survive_in_any_column(bench, name, ids):
    result = bench.cluster(csv(x=[0.5, 0.5, 0.5, 9.5], **{name: ids}), k=2, id_column=name)
    text = b"".join(Labels(bench.service, result["name"]).as_csv()).decode()
    assert [line[:-2].lstrip("'") for line in text.splitlines()[1:]] == ids


def test_the_labels_file_quotes_only_what_needs_it(bench):
    table = b'id,x\n17,0\n"a,""b",0\nc;d,0\n,9\n'
    result = bench.cluster(table, k=2, id_column="id")
    text = b"".join(Labels(bench.service, result["name"]).as_csv())
    assert text == b'id,cluster\n17,0\n"a,""b",0\n"c;d",0\n,1\n'


def test_new_rows_may_be_written_as_the_file_was(bench):
    table = "rate;spend;played\n" + "35,5 %;2 €;30:00\n" * 3 + "52 %;1.500,5 €;1:02:03\n" * 2
    result = bench.cluster(table.encode(), k=2)
    assert result["units"] == {"rate": "%", "spend": "€", "played": "duration"}
    assert result["centers"] == [[0.355, 2, 1800], [0.52, 1500.5, 3723]]
    found = bench.predict(result, [["52%", " 1.500,5 € ", "1:02:03"], [0.52, 1500.5, 3723]])
    assert (found["labels"], found["distances"]) == ([1, 1], pytest.approx([0, 0]))
    for bare in (52, "52"):
        with pytest.raises(Invalid, match=r"'rate': 52 would be 5200%; send 0\.52"):
            bench.predict(result, [[bare, 1500.5, 3723]])


def test_results_outlive_their_dataset(bench):
    result = bench.cluster(dataset=bench.upload(PLAYERS, "brief"), k=2)
    catalog.delete(bench.service, "brief")
    assert bench.labels(result["name"]) == [0, 0, 0, 1, 1, -1]
    first = Labels(bench.service, result["name"]).members(1, 0, 1)[0]
    assert (first["id"], first["values"]) == ("di", None)


def test_new_rows_are_placed_with_memberships(bench):
    result = bench.cluster(PLAYERS, k=2, standardize=False)
    rows = [{"kills": 2, "deaths": 12, "extra": "x"}, [12, 5], ["new", 22, 1], [None, 1], [1e99, 0]]
    found = bench.predict(result, rows)
    assert found["labels"][:4] == [0, 0, 1, -1]
    assert found["distances"][:4] == [3, pytest.approx(np.hypot(10, 4)), 0, None]
    assert found["memberships"][:4] == [
        pytest.approx([1, 0]),
        [0.5, 0.5],
        pytest.approx([0, 1]),
        None,
    ]
    assert sum(found["memberships"][4]) == pytest.approx(1)
    assert bench.predict(result, []) == {"labels": [], "distances": [], "memberships": []}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"kills": 1}, r"rows\[0\] has no 'deaths'"),
        ([1], r"rows\[0\] has 1 value, for the 2 columns"),
        (["many", 1], "column 'kills': 'many'"),
    ],
)
def test_a_row_that_does_not_fit_is_refused(bench, row, message):
    with pytest.raises(Invalid, match=message):
        bench.predict(bench.cluster(PLAYERS, k=2), [row])
