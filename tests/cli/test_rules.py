import json
from pathlib import Path

from testbed.servers import unique

SESSION = """
algorithm = "random"
max_trials = 12

[space]
hero.weapon = { type = "choice", values = ["axe", "bow"] }
hero.draw = { type = "float", low = 0.2, high = 2, when = { hero.weapon = ["bow"] } }
hero.str = { type = "int", low = 0, high = 10 }
hero.dex = { type = "int", low = 0, high = 10 }

[[rules]]
sum = { hero.str = 1, "hero.dex" = 1 }
low = 10
high = 10
"""
GAME = 'echo "[$1, \\"${ASKTELL_PARAM_HERO_DRAW-unset}\\", $(cat $2)]" >> seen; echo -${3:-0}'


def test_a_program_is_given_nothing_for_a_parameter_that_is_absent(asktell, client):
    file, config = Path(f"{unique()}.toml"), Path("game.json")
    file.write_text(SESSION)
    config.write_text('{"hero": {"weapon": "axe", "draw": 0.75, "str": 4, "dex": 6}}')
    command = ["sh", "-c", GAME, "game", '"{hero.draw}"', "{config}", "{hero.draw}"]
    done = asktell("run", file, "--config", config, "--", *command)
    assert done.status == 0, done.err

    seen = [json.loads(line) for line in Path("seen").read_text().splitlines()]
    assert {copy["hero"]["weapon"] for _, _, copy in seen} == {"axe", "bow"}
    for argument, variable, copy in seen:
        hero = copy["hero"]
        assert hero["str"] + hero["dex"] == 10
        if hero["weapon"] == "axe":
            assert (argument, variable, hero["draw"]) == ("", "unset", 0.75)
        else:
            assert float(argument) == float(variable) == hero["draw"]
    rows = [line.split() for line in asktell("best", file.stem).out.splitlines()]
    assert next(row for row in rows if row[:1] == ["hero.draw"])[1] == "-"
