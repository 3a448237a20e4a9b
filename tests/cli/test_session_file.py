import pytest

from asktell import AskTellError
from asktell._cli.session_file import read_session_file

TEXT = 'seed = 1\n[space.mood]\ntype = "choice"\nvalues = ["café"]\n'
BODY = {
    "name": "Boss-fight-2",
    "seed": 1,
    "space": {"mood": {"type": "choice", "values": ["café"]}},
}


def read(folder, data):
    path = folder / "Boss fight (2).toml"
    path.write_bytes(data)
    return read_session_file(path)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_every_editors_way_of_saving_reads_the_same(tmp_path, encoding, ending):
    assert read(tmp_path, TEXT.replace("\n", ending).encode(encoding)) == BODY


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("name = “boss”", "line 2.*straight quotes"),
        ("target = 0,5", "line 2.*with a point"),
        ("noisy = True", "line 2.*lower case"),
        ("algorithm = cma", "line 2.*in quotes"),
        ("target\u00a0= 1", "line 2.*unusual space"),
        ("target: 1", "line 2.*name = value"),
        ("[space]\nmax_trials = 5", "space.max_trials .* move it above"),
        ("name = 2024-05-01", "name is a date"),
        ("a = " + "[" * 5000, "nested too deeply|line 2"),
    ],
)
def test_a_slip_is_named_with_its_line(tmp_path, line, message):
    with pytest.raises(AskTellError, match=message):
        read(tmp_path, f"seed = 1\n{line}\n".encode())


def test_a_dotted_name_needs_no_quotes(tmp_path):
    bare = b'[space]\nboss.hp.type = "float"\n[goals.wins.boss]\nlow = 0'
    quoted = b'[space]\n"boss.hp".type = "float"\n[goals."wins.boss"]\nlow = 0'
    assert read(tmp_path, bare) == read(tmp_path, quoted)
    assert read(tmp_path, bare)["space"] == {"boss.hp": {"type": "float"}}
