import csv
import io
import random
import re

import pytest
from playwright.sync_api import expect

from testbed.servers import unique
from tests.support.tables import csv as table_of
from tests.support.tables import workbook

SCRIPT = "<script>alert(1)</script>"


def players():
    """Three kinds of player, of 30, 20 and 10 rows."""
    dice = random.Random(1)
    kinds = [(0, 0)] * 30 + [(50, 0)] * 20 + [(0, 50)] * 10
    rows = [
        f"<i>%{{x}}{i},{x + dice.random():.2f},{y + dice.random():.2f},{dice.random():.2f}"
        for i, (x, y) in enumerate(kinds)
    ]
    return "\n".join([f"player,{SCRIPT},hours,luck", *rows]).encode()


def upload(page, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Upload").click()


def test_a_table_is_uploaded_clustered_and_its_labels_downloaded(page, server):
    name = unique()
    page.goto(server.url)
    page.get_by_role("link", name="Clustering", exact=True).click()
    upload(page, "nothing.csv", b"")
    expect(page.locator(".problem")).to_contain_text("no rows")
    upload(page, f"{name} (1).csv", players())

    expect(page.get_by_role("checkbox", name=SCRIPT)).to_be_checked()
    page.get_by_role("checkbox", name="luck").uncheck()
    page.get_by_label("Column that names a row").select_option(label="player")
    page.get_by_role("button", name="Find groups").click()

    expect(page.get_by_text(f"3 groups in 60 rows of {name}-1 · found on the CPU")).to_be_visible()
    expect(page.locator("h1")).to_have_text(f"{name}-1-groups")
    expect(page.locator(".card").filter(has_text="20 rows · 33%")).to_contain_text(SCRIPT)
    groups = page.get_by_role("img", name="Map of the groups")
    expect(groups.locator(".point")).to_have_count(60)
    expect(groups.locator(".xtitle")).to_have_text(SCRIPT)
    groups.locator(".point").first.hover(force=True)
    expect(groups.locator(".hoverlayer")).to_contain_text("<i>%{x}")
    profiles = page.get_by_role("img", name="Profiles")
    expect(profiles).to_contain_text(SCRIPT)
    expect(profiles).not_to_contain_text("luck")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download labels").click()
    _, *rows = csv.reader(io.StringIO(started.value.path().read_text(encoding="utf-8-sig")))
    assert [row[-1] for row in rows] == ["0"] * 30 + ["1"] * 20 + ["2"] * 10


def test_a_job_that_fails_says_why(page, server):
    name = unique()
    table = f"{SCRIPT},hours\n1,2\n,3\n4,5\n".encode()
    server.ok("POST", f"/v1/datasets?name={name}", table, {"Content-Type": "text/csv"})
    page.goto(f"{server.url}/#/datasets/{name}")
    page.get_by_label("If a number is missing").select_option("error")
    page.get_by_role("button", name="Find groups").click()
    expect(page.locator(".problem, .note.warning").filter(has_text="missing")).to_contain_text(
        SCRIPT
    )


def test_profiles_keep_the_units_of_the_file(page, server):
    name = unique()
    table = b"wins,spent,time\n10%,$4,0:10:00\n12%,$6,0:12:00\n80%,$90,2:00:00\n90%,$70,2:00:10"
    server.ok("POST", f"/v1/datasets?name={name}", table)
    server.ok("POST", "/v1/clusterings", {"name": name, "dataset": name, "k": 2})
    page.goto(f"{server.url}/#/clusterings/{name}")
    for text in ("11%", "$80", "0:11:00", "2:00:05"):
        expect(page.get_by_role("img", name="Profiles")).to_contain_text(text)


def result_page(page, server, table, **fields):
    name = unique()
    server.ok("POST", f"/v1/datasets?name={name}", table)
    server.ok("POST", "/v1/clusterings", {"name": name, "dataset": name, **fields})
    page.goto(f"{server.url}/#/clusterings/{name}")
    return name


# Each file reads otherwise, or not at all, without its option.
OPTIONS = [
    ("Delimiter", "Comma", b"a,b;c;d\n1,2;3;4\n", ["a", "b;c;d"]),
    ("Delimiter", "Semicolon", b"a;b,c,d\n1;2,3,4\n", ["a", "b,c,d"]),
    ("Delimiter", "Tab", b"a\tb,c,d\nx\t2,3,4\n", ["a", "b,c,d"]),
    ("Delimiter", "Bar: |", b"a|b,c,d\nx|2,3,4\n", ["a", "b,c,d"]),
    ("Delimiter", "Spaces", b"a b,c,d\n1 2,3,4\n", ["a", "b,c,d"]),
    ("Decimal mark", "Point: 1.5", b"a;b\n1.234;2\n", ["1.234 to 1.234", "b"]),
    ("Decimal mark", "Comma: 1,5", b"a;b\n1.234;2\n", ["1234 to 1234", "b"]),
    ("Header line", "0", b"a\nb\n", ["column_1"]),
    ("Header line", "1", b"7,8\n3,4\n", ["7", "8"]),
    ("Encoding", "shift_jis", "得点\n1\n".encode("shift_jis"), ["得点"]),
    ("Sheet", "two", workbook(one=[["a"], [1]], two=[["b"], [2]]), ["2 to 2"]),
    ("Words for a missing value", "DNF\nquit", b"a\n1\n2\nDNF\nquit\n3\n", ["2 missing"]),
    ("Columns of text", "a\nb, c", b'a,"b, c"\n1,1\n2,2\nx,y\n', ["holds text", "holds text"]),
    ("Name", "my-own-name", b"a\n1\n", ["a"]),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("label", "value", "content", "columns"), OPTIONS, ids=[" ".join(o[:2]) for o in OPTIONS]
)
def test_each_option_of_the_upload_form_is_obeyed(page, server, label, value, content, columns):
    name = unique()
    page.goto(f"{server.url}/#/clusterings")
    page.get_by_text("How to read it").click()
    control = page.locator("details").get_by_label(re.compile(f"^{label}"))
    if label in ("Delimiter", "Decimal mark"):
        control.select_option(label=value)
    else:
        control.fill(value)
    upload(page, f"{name}.csv", content)
    expect(page.locator("h1")).to_have_text(value if label == "Name" else name)
    expect(page.locator("fieldset .check")).to_have_count(len(columns))
    expect(page.locator("fieldset .check")).to_contain_text(columns)


def test_a_stray_word_leads_to_the_option_that_settles_it(page, server):
    name = unique()
    page.goto(f"{server.url}/#/clusterings")
    upload(page, f"игроки {name}.csv", b"lap\n61\n62\nDNF\n64\n")
    expect(page.locator(".problem")).to_contain_text("“Words for a missing value”")
    page.get_by_label("Words for a missing value").fill("DNF")
    held = []
    page.route("**/v1/datasets?*na=DNF*", lambda route: held.append(route))
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("progressbar", name="Upload")).to_be_visible()
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("h1")).to_have_text(f"igroki-{name}")


@pytest.mark.slow
def test_a_table_without_numbers_says_so_and_can_be_discarded(page, server):
    name = unique()
    page.goto(f"{server.url}/#/clusterings")
    upload(page, f"{name}.csv", b"who,what\nann,tank\nbo,mage\n")
    expect(page.get_by_text("This table has no numbers")).to_be_visible()
    page.get_by_role("button", name="Discard it").click()
    expect(page.locator("h1")).to_have_text("Clustering")
    assert server.ok("GET", f"/v1/datasets?search={name}")["items"] == []


@pytest.mark.slow
def test_a_likely_id_is_pointed_out_and_other_settings_start_from_the_last(page, server):
    name = unique()
    rates = [f"{10 + 70 * (i % 2) + i / 10}%" for i in range(40)]
    table = table_of(code=[i**3 for i in range(40)], wins=rates, paid=["$1", "$90"] * 20, x=rates)
    server.ok("POST", f"/v1/datasets?name={name}", table)
    page.goto(f"{server.url}/#/datasets/{name}")
    expect(page.get_by_text("'code' may be an id")).to_be_visible()
    expect(page.get_by_role("checkbox", name="paid $1 to $90")).to_be_checked()
    page.get_by_role("checkbox", name=re.compile("^x ")).uncheck()
    page.get_by_label("Number of groups").fill("2")
    page.get_by_label("If a number is missing").select_option("mean")
    page.get_by_label("Keep long tails").uncheck()
    page.get_by_role("button", name="Find groups").click()
    expect(page.get_by_text("Clustered 'code'; if it is an id")).to_be_visible()

    page.get_by_role("link", name="Try other settings").click()
    page.get_by_label("Column that names a row").select_option(label="code")
    expect(page.get_by_role("checkbox", name="code")).not_to_be_checked()
    page.get_by_role("button", name="Find groups").click()
    groups = page.get_by_role("img", name="Map of the groups")
    expect(groups.locator(".xtick").first).to_contain_text("%")
    expect(groups.locator(".ytick").first).to_contain_text("$")
    job = server.ok("GET", f"/v1/clusterings/{name}-groups-2")
    assert (job["k"], job["missing"], job["transform"]) == (2, "mean", "none")
    assert (job["result"]["columns"], job["result"]["id_column"]) == (["wins", "paid"], "code")


@pytest.mark.slow
def test_profiles_reach_every_column_and_group(page, server):
    dice = random.Random(0)
    columns = {f"stat{i}": [dice.random() for _ in range(30)] for i in range(17)}
    result_page(page, server, table_of(**columns), k=12)
    profiles = page.get_by_role("img", name="Profiles")
    expect(profiles.locator(".ytick")).to_have_count(16)
    expect(page.get_by_label("Columns to show")).to_contain_text("1–16 of 17")
    page.get_by_label("Columns to show").select_option(index=1)
    page.get_by_label("Groups to show").select_option(index=1)
    expect(profiles.locator(".ytick")).to_have_count(1)
    expect(profiles.locator(".xtick")).to_have_text(["Group 10", "Group 11"])


@pytest.mark.slow
def test_a_k_that_did_not_score_best_is_explained(page, server):
    dice = random.Random(0)
    result_page(page, server, table_of(x=[dice.gauss(at, 0.3) for at in [0, 20, 1000] * 30]))
    expect(page.get_by_role("region", name="Why 3?")).to_contain_text("2 scored a little higher")


@pytest.mark.slow
def test_deleting_the_last_table_of_a_page_shows_the_page_before(page, server):
    name = unique()
    for i in range(11):
        server.ok("POST", f"/v1/datasets?name={name}-{i}", b"a\n1\n")
    page.goto(f"{server.url}/#/clusterings")
    tables = page.get_by_role("region", name="Uploaded tables")
    tables.get_by_role("searchbox").fill(name)
    expect(tables.get_by_role("link").first).to_have_text(f"{name}-10")
    tables.get_by_role("button", name="Next").click()
    expect(tables.get_by_role("link")).to_have_text([f"{name}-0"])
    tables.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(tables.get_by_role("link")).to_have_count(10)
