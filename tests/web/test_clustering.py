import csv
import io
import random

from playwright.sync_api import expect

from testbed.servers import unique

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
