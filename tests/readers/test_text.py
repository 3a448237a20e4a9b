import pytest

from asktell_service.errors import Invalid
from asktell_service.readers import text
from asktell_service.readers.sheet import read_sheet
from tests.support.tables import LIMITS, read

WESTERN = ["Zoë", "José Müller", "café", "Ñandú", "£ club", "O’Neil", "Søren", "Größe", "é"]
OTHERS = ["Иван", "Łukasz", "さくら"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def players(name, before=0):
    others = "".join(f"player{i};{i};0,5\r\n" for i in range(before))
    return f"name;kills;rate\r\n{others}{name};3;0,25\r\n"


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_the_listed_encodings_need_no_option(encoding):
    for name in WESTERN + OTHERS * (encoding != "cp1252"):
        for before in (0, 300):
            sheet = read_sheet(players(name, before).encode(encoding), LIMITS)
            assert sheet.rows[-1][1] == [name, "3", "0,25"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("block", range(100, 104))
def test_the_first_accent_may_come_late(encoding, block, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 2 * block)
    assert read(players("Zoë", 23).encode(encoding)).columns["name"][-1] == "Zoë"


@pytest.mark.parametrize(
    ("name", "encoding", "shown"),
    [("Иван", "cp1251", "Èâàí"), ("ВОИН", "cp1251", "ÂÎÈÍ"), ("Łukasz", "cp1250", "£ukasz")],
)
@pytest.mark.parametrize("before", [0, 300])
def test_another_code_page_is_shown_as_it_was_read_with_the_remedy(name, encoding, shown, before):
    content = players(name, before).encode(encoding)
    for [warning] in (read(content).description.warnings, read_sheet(content, LIMITS).warnings):
        assert f"words such as '{shown}'" in warning
        assert "option encoding" in warning
    assert read(content, encoding=encoding).columns["name"][-1] == name


def test_a_file_that_changes_its_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 64)
    with pytest.raises(Invalid, match="not all text in utf-8; set the option encoding"):
        read(players("Zoë").encode() + b"a;1;2\n" * 50 + "José;1;2\n".encode("cp1252"))


@pytest.mark.parametrize("first", ["BMI", "MZ", "ID3", "OTTO"])
def test_a_header_may_begin_as_another_format_does(first):
    assert read(f"{first},b\n1,2\n").columns == {first: [1], "b": [2]}
