import gzip

import pytest

from asktell_service.errors import Invalid, TooLarge
from asktell_service.limits import Limits
from asktell_service.readers import text
from tests.support.tables import read

CLEAN = "name,score,rate\nZoë,1520.5,0.5\nDi Fu,980,-0.25\nCy,12000,3\n"
COLUMNS = {"name": ["Zoë", "Di Fu", "Cy"], "score": [1520.5, 980, 12000], "rate": [0.5, -0.25, 3]}
SEMICOLONS = CLEAN.replace(",", ";")
DECIMAL_COMMAS = SEMICOLONS.replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAVED_AS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned spaces": CLEAN.replace("Di Fu", '"Di Fu"').replace(",", "   ").replace("\n", " \n "),
    "decimal commas": DECIMAL_COMMAS,
    "quoted decimal commas": CLEAN.replace("1520.5,0.5", '"1520,5","0,5"').replace(
        "-0.25", '"-0,25"'
    ),
    "thousands commas": CLEAN.replace("1520.5", '"1,520.5"').replace("12000", '"12,000"'),
    "thousands points": DECIMAL_COMMAS.replace("1520", "1.520").replace("12000", "12.000"),
    "thousands spaces": DECIMAL_COMMAS.replace("1520", "1\u00a0520"),
    "currency and percent": CLEAN.replace("980", "$980").replace("-0.25", "−25%"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "a title": "Season 3, all players\n\n" + CLEAN,
    "a padded title": "Season 3,,\n,,\n" + CLEAN,
    "comments": "# exported today\n# by the tool\n" + CLEAN + "# end\n",
    "group names": "who,numbers,\n" + CLEAN,
    "dashes below the header": f"{HEADER}\n,-,---\n{BODY}",
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "a code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "a totals row": CLEAN + "Total,14500.5,3.25\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces around cells": CLEAN.replace(",", " , ").replace("Di Fu", '"Di Fu"'),
    "every cell quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
}


@pytest.fixture(params=[2**20, 90], ids=["whole", "in small blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form):
    assert read(SAVED_AS[form]).columns == COLUMNS


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("1,2\n3,4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("A title\n1,2,5\n3,4,6\n", {"column_1": [1, 3], "column_2": [2, 4], "column_3": [5, 6]}),
        ("a,1.5\nb,2\n", {"column_1": ["a", "b"], "column_2": [1.5, 2]}),
        ("1,5;2,5\n3,5;4\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4]}),
        ("1,5 2,5\n3,5 4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("NA,2\n3,4\n5,6\n", {"column_1": [None, 3, 5], "column_2": [2, 4, 6]}),
        ("7\n8\n", {"column_1": [7, 8]}),
        ("high score\n7\n8\n", {"high score": [7, 8]}),
        ("score\n1,5\n2,25\n", {"score": [1.5, 2.25]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("a,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        (",a\n0,5\n1,6\n", {"column_1": [0, 1], "a": [5, 6]}),
        ("0,1\n0.5,2.5\n", {"0": [0.5], "1": [2.5]}),
        ("team,2023,2024\nred,5,6\n", {"team": ["red"], "2023": [5], "2024": [6]}),
        ("#,a\n1,5\n", {"#": [1], "a": [5]}),
        ("a,a,\n1,2,3\n", {"a": [1], "a_2": [2], "column_3": [3]}),
        ("PAR1,b\n1,2\n", {"PAR1": [1], "b": [2]}),
    ],
)
def test_the_header_and_delimiter_are_found(content, columns):
    assert read(content).columns == columns


def test_missing_values_have_many_spellings():
    cells = ["1", "", "NA", '" "', "n/a", "NaN", "null", "#N/A", "-", "inf", "2"]
    found = read("a,b\n" + "".join(f"{cell},0\n" for cell in cells))
    assert found.columns["a"] == [1, *[None] * 9, 2]
    assert found.description.columns[0].missing == 9
    assert "infinite" in found.description.warnings[0]


def test_words_that_are_categories_stay():
    found = read("region,weapon,sex,x\nNA,None,NA,1\nEU,Bow,f,2\n").columns
    assert found["region"] == ["NA", "EU"]
    assert found["weapon"] == ["None", "Bow"]
    assert found["sex"] == [None, "f"]


@pytest.mark.usefixtures("any_block_size")
def test_quoted_cells_may_hold_anything():
    note = 'one, "two"\n' * 12 + "end"
    rows = "".join(f'{i},5" tall\n' for i in range(20))
    found = read("x,note\n" + rows + '20,"' + note.replace('"', '""') + '"\n21,last\n')
    assert found.columns == {"x": list(range(22)), "note": ['5" tall'] * 20 + [note, "last"]}


ROWS = "a,b\n" + "1,2\n\n" * 40


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROWS + "3,oops\n4,5\n", "line 82, column 'b': 'oops' is not a number"),
        ("a,b\n" + "1,2\n" * 80 + "3,oops\n4,5\n", "line 82, column 'b': 'oops'"),
        ('a,b\n"x\ny",1\nz,about 2\nw,3\n', "line 4, column 'b': 'about 2'"),
        ("a,b\n1,oops\n2,3\n4,5\n", "line 2, column 'b': 'oops'"),
        ("1.5,oops\n2,3\n4,5\n", "line 1, column 'column_2': 'oops'"),
        ("a,b\nkg,cm\n1,2\n3,4\n", "line 2, column 'a': 'kg'"),
        ("a;b\n1.5;2\n2.5;3,5\n", "line 3, column 'b': '3,5' .* with a decimal point"),
        ("a;b\n1.234;2\n980;3\n", "line 2, column 'a': the mark in '1.234' .* decimal"),
        ('a,b\n"1,234",2\n980,3\n', "line 2, column 'a': the mark in '1,234'"),
        (ROWS + "1,2,3\n", "line 82 has 3 cells where the table has 2"),
        (ROWS + '"1,2\n3,4\n', "line 82 has a quote that is not closed"),
        ('a,b\n"x,1\n"y,2\nz,3\n', "line 2 has a quote that is not closed"),
        ("", "no rows"),
        ("a,b\n", "no rows"),
        (b"PK\x03\x04rest", "workbook is damaged"),
        (bytes(range(256)), "in no known format"),
    ],
)
def test_a_fault_is_named_with_its_place(content, message):
    with pytest.raises(Invalid, match=message):
        read(content)


@pytest.mark.usefixtures("any_block_size")
def test_the_decimal_mark_may_show_late():
    found = read("a;b\n1.234;0\n" + "1;2\n" * 60 + "2,5;3\n")
    assert (found.columns["a"][0], found.columns["a"][-1]) == (1234, 2.5)


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a;b\n1.234;2\n", {"decimal": "comma"}, {"a": [1234], "b": [2]}),
        ("a;b\n1.234;2\n", {"decimal": "point"}, {"a": [1.234], "b": [2]}),
        ("a\n1\n2\nDNF\n", {"na": ["dnf"]}, {"a": [1, 2, None]}),
        ("a\n1.0\n2\nx\n", {"text": ["a"]}, {"a": ["1.0", "2", "x"]}),
        ("1,2\n3,4\n", {"header": 1}, {"1": [3], "2": [4]}),
        ("a\nb\n", {"header": 0}, {"column_1": ["a", "b"]}),
        ("1,5\n2,5\n", {"delimiter": "semicolon"}, {"column_1": [1.5, 2.5]}),
        ("счёт\n1\n".encode("cp1251"), {"encoding": "cp1251"}, {"счёт": [1]}),
    ],
)
def test_options_settle_what_the_file_leaves_open(content, options, columns):
    assert read(content, **options).columns == columns


def test_what_was_skipped_or_guessed_is_said():
    content = "Title\nname,x,mixed\n" + "é,1,2\n" * 6 + "é,1,w\n" * 4 + "é\nTotal,10,\n"
    warnings = " ".join(read(content.encode("cp1252")).description.warnings)
    for words in ("Windows-1252", "on line 1", "line 13", "'Total' on line 14", "'w' on line 9"):
        assert words in warnings


EU = "".join(f"e{i},{i},{2 * i + 1}\n" for i in range(10))  # adds up to 45 and 100
US = "".join(f"u{i},{i + 1},3\n" for i in range(10))  # 55 and 30


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("rows", "skipped"),
    [
        (f"{EU}{US}Total,100,130\nAverage,5,6.5\n", "'Total' on line 22, 'Average' on line 23"),
        (f"{EU}{US},100,130\n", "the row on line 22"),
        (f"{EU}{US}Yhteensä,100,6.5\n", "'Yhteensä' on line 22"),
        (f"{EU}{US},100,130\nBy Ann,,\n", "the row on line 22, 'By Ann' on line 23"),
        (f"Total,100,130\n{EU}{US}", "'Total' on line 2"),
        (
            f"{EU}EU Total,45,100\n{US}US Total,55,30\nGrand Total,100,130\n",
            "'EU Total' on line 12, 'US Total' on line 23, 'Grand Total' on line 24",
        ),
    ],
    ids=["average", "no label", "other label", "footer", "on top", "subtotals"],
)
def test_totals_are_skipped_and_named(rows, skipped):
    found = read("name,a,b\n" + rows)
    assert found.columns == read("name,a,b\n" + EU + US).columns
    assert found.description.warnings == [f"Skipped as totals: {skipped}."]


@pytest.mark.parametrize(
    "rows",
    [
        f"{EU}Total War,7,9\n{US}",
        f"{EU}Total,7,9\n{US}",
        f"{EU}whale,4500,900\n",
        f"{EU}absent,,\n",
        "mean,1,2\nsum,5,7\nmean,2,2\nsum,4,1\n",
        "".join(f"p,{2**i},0\n" for i in range(14)),
        "p,0,0\n" * 9 + "p,1,1\n" * 2,
    ],
    ids=range(7),
)
def test_rows_that_only_look_like_totals_stay(rows):
    assert read("name,a,b\n" + rows).description.rows == rows.count("\n")


def test_durations_are_seconds():
    found = read("lap,x\n1:02:03,1\n2:57.5,2\n,3\n59,4\n100:00:00,5\n")
    assert found.columns["lap"] == [3723, 177.5, None, 59, 360_000]
    assert [column.unit for column in found.description.columns] == ["duration", None]


def test_limits_are_refusals():
    with pytest.raises(TooLarge, match="3 columns"):
        read("1,2,3\n", Limits(dataset_columns=2))
    with pytest.raises(TooLarge, match="unpacked"):
        read(gzip.compress(b"1,2\n" * 10**6), Limits(dataset_bytes=10**5))
    with pytest.raises(TooLarge, match="line 2 is longer"):
        read("a\n" + "1" * 2**23)


def test_negative_numbers_may_be_written_as_in_accounts():
    _, columns = read(b'name,profit\na,(12.5)\nb,"($1,200.00)"\nc,3.5-\nd,(40%)\ne,7\n')
    assert columns["profit"] == [-12.5, -1200, -3.5, -0.4, 7]


@pytest.mark.parametrize("short", ["#P2;2;3", "#P2", "#1 fan;2"])
def test_a_short_row_that_begins_with_a_tag_is_no_comment(short):
    found = read(f"tag;a;b;note\n#P1;1;2;ok\n{short}\n# by Ann\n#P3;1;2;ok\n#P4;1;2;ok\n")
    assert found.columns["tag"] == ["#P1", short.split(";")[0], "#P3", "#P4"]
    assert found.description.warnings == [
        "Rows that end early, first on line 3, got missing values.",
        "Skipped comments, first on line 4.",
    ]


def test_amounts_may_be_cut_short():
    cells = ["€118.5M", "€565K", "12k", "-1.1M", "$2bn", "£3m", "4 B€", "700"]
    found = read("value\n" + "\n".join(cells))
    assert found.columns["value"] == [118_500_000, 565_000, 12_000, -1_100_000, 2e9, 3e6, 4e9, 700]
    assert found.description.columns[0].unit == "€"
    assert read("a;b\n1,5k;2\n").columns["a"] == [1500]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("seat,x\n1A,1\n1B,2\n2B,3\n", {"seat": ["1A", "1B", "2B"], "x": [1, 2, 3]}),
        ("wait\n5m\n10m\n", {"wait": ["5m", "10m"]}),
        ("screen,x\n4K,1\n2K,2\nHD,3\n", {"screen": ["4K", "2K", "HD"], "x": [1, 2, 3]}),
        (
            "who,5K,10K\nann,21,45\nbo,25,55\n",
            {"who": ["ann", "bo"], "5K": [21, 25], "10K": [45, 55]},
        ),
    ],
)
def test_names_that_end_as_amounts_do_stay_names(content, columns):
    assert read(content).columns == columns
