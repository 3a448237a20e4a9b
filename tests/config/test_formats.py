"""A sample marks a tuned value as <old|new>, so that one text gives both files, byte for byte."""

import json
import re
import tomllib

import pytest
import tomli_w
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from asktell._config import Config
from asktell._errors import AskTellError

BOSS = {"boss.health": 250, "boss.speed": 0.00002, "boss.rage": True, "boss.mode": "kite"}
SAMPLES = {
    "game.json": (
        """{ // "health": 1, déjà vu
\t"url": "http://x/*y*/\\"", "price" : 1.50e2, "health": 100,
  "boss": {"health" :<100|250>, /* 2, */ "speed": <1.50|0.00002>, "rage": <false|true>,
     "mode": <"rush"|"kite">, "quoted": <"5"|"6">, "same": 1.50, "perk": <"x"|null>,},
  "waves": [{"size": 1}, {"size": <2|3>}], "grid": [[<1.0|5.0>, 2], [3, <4e0|0.5>]],
  "2d/max-speed": <1|2>
}""",
        BOSS
        | {"boss.quoted": 6, "boss.same": 1.5, "boss.perk": None, "waves.1.size": 3}
        | {"grid": [[5, 2], [3, 0.5]], "_2d.max_speed": 2},
    ),
    "game.toml": (
        """# health = 1, déjà vu
text = '''
[boss]
health = 5 '''''
when = 1979-05-27 07:32:00Z
[[waves]]
1 = 1_000
[boss]
health   = <1_00|250> # "hit points
speed = <1.50|0.00002>
"rage" = <false|true>
mode = <'rush'|'kite'>
loot.gold = { mask = <0x0F|0x1f>, odds = [ [<0.1|0.3>], # first
  [0.20], ] }
[[waves]]
size = <2|3>
""",
        BOSS
        | {"boss.loot.gold.mask": 31, "boss.loot.gold.odds": [[0.3], [0.2]], "waves.1.size": 3},
    ),
    "game.yaml": (
        """# health: 1, déjà vu
---
story: |
  health: 5
boss: !Enemy
  health: &hp <100|250>   # hit points
  speed: !!float <1e-3|0.00002>
  rage: <No|Yes>
  mode: <rush|kite>
  taunt: <hi|"no">
  name: <'a'|'it''s'>
twin: {health: *hp, odds: [<.5|0.25>, 0.50]}
waves:
- size: <2|3>
""",
        BOSS
        | {"boss.taunt": "no", "boss.name": "it's", "twin.odds": [0.25, 0.5], "waves.0.size": 3},
    ),
    "unity.asset": (
        """%YAML 1.1
%TAG !u! tag:unity3d.com,2011:
--- !u!114 &11400000
MonoBehaviour:
  m_Name:
  flies: <0|1>
--- !u!4 &2 stripped
Transform: {x: <1.5|2.0>}
""",
        {"_0.MonoBehaviour.flies": True, "_1.Transform.x": 2},
    ),
    "game.ini": (
        """top = <1|2>
; health = 1, déjà vu
[boss]  # the last one
smile = :(
quote = "unclosed
health = <100|250>  ; hit points
  speed: <1.50|0.00002> # a=b
flag
rage=<OFF|ON>
mode = <rush|kite>
[Größe und so]
Höhe = <1|2>""",
        BOSS | {"top": 2, "Groudfe_und_so.Hohe": 2},
    ),
    "project.godot": (
        """config_version=4
[input]
story="one
[physics]
2d/default_gravity=5"
jump={
"deadzone": <0.5|0.25>,
"events": [ Object(InputEventKey,"device":0,"script":null)
 ]
}
[physics]
2d/default_gravity=<98|120>
spawn=Vector2( <1.5|3.0>, 2 )
levels=Array[int]([<1|4>, 2])
mode=&<"rush"|"kite">
[node name="Gun" type="Node2D" parent="Hero"]
range = <5.0|7.5>
""",
        {"input.jump.deadzone": 0.25, "physics.2d.default_gravity": 120, "physics.spawn.0": 3}
        | {"physics.levels": [4, 2], "physics.mode": "kite", "Hero.Gun.range": 7.5},
    ),
    "DefaultGame.ini": (
        """[/Script/Engine.PhysicsSettings]
DefaultGravityZ=<-980.000000|-700.5>
Drag=<0.5f|0.25f>
bSubstep=<False|True>
!Guns=ClearArray
-Guns=(Name="Old",Damage=1)
+Guns=(Name="Bow",Damage=10,Aim=(X=1.000000,Y=<2.000000|3.0>),Map=/Game/A.A)
+Guns=(Name="Axe, big",Damage=<20|25>,Tags=)
Slots[1]=<4|5>
[/Script/MyVeryLongGameName.MyVeryLongCharacterMovementComponentName]
MaxWalkSpeed=<600|450>
""",
        {
            f"Script.Engine.PhysicsSettings.{name}": value
            for name, value in (
                {"DefaultGravityZ": -700.5, "Drag": 0.25, "bSubstep": True, "Slots.1": 5}
                | {"Guns.0.Aim.Y": 3, "Guns.1.Damage": 25}
            ).items()
        }
        | {"MyVeryLongCharacterMovementComponentName.MaxWalkSpeed": 450},
    ),
}
SAVED = [
    ("", "utf-8", "\n"),
    ("\ufeff", "utf-8", "\r\n"),
    ("\ufeff", "utf-16-le", "\r\n"),
    ("\ufeff", "utf-16-be", "\r"),
    ("", "cp1252", "\r\n"),
]


@pytest.mark.parametrize(("mark", "encoding", "newline"), SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_only_the_tuned_values_change(tmp_path, name, mark, encoding, newline):
    text, params = SAMPLES[name]
    if encoding == "cp1252":  # names are found in Unicode only
        text = text.replace("Größe und so", "Groudfe und so").replace("ö", "o")
    old, new = (
        (mark + re.sub(r"<(.*?)\|(.*?)>", side, text)).replace("\n", newline).encode(encoding)
        for side in (r"\1", r"\2")
    )
    (tmp_path / name).write_bytes(old)
    config = Config(tmp_path / name)
    assert config.render(params) == new
    assert config.render(config.scalars()) == old


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"a": 1,\n"b": 01}', "line 2"),
        ("a.json", "[" * 5000, "nested too deeply"),
        ("a.toml", "a = 1\nb = ", "end of document"),
        ("a.yaml", "a: 1\n b: 2", "line 2"),
        ("a.toml", "a =\u00a01\n", r"line 1.*'a =\\xa01'"),
        ("a.ini", "\n", "is empty"),
        ("a.xml", "<a>1</a>", "must end in .json"),
        ("a.json", '{"x": 1,\n"x": 2}', r"x 2 times \(lines 1, 2\)"),
        ("a.ini", "x=1\n\nx=2", r"x 2 times \(lines 1, 3\)"),
        ("a.ini", "xx=1\n[boss]\nx=2", "no key x; the nearest is boss.x"),
        ("a.yaml", "y: &a 1\nx: *a", "neither a value nor a list"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(AskTellError, match=cause):
        Config(tmp_path / name).value("x")


SCALARS = st.one_of(
    st.booleans(),
    st.integers(-(2**53), 2**53),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text("ab \"'\\#,:=[]{}/*\né.", max_size=6),  # no digit: a quoted number stays quoted
)


def tables(values):
    return st.dictionaries(st.sampled_from(["a", "b", "c1"]), values, max_size=3)


@pytest.mark.parametrize(
    ("name", "dump", "load"),
    [
        ("a.json", json.dumps, json.loads),
        ("a.toml", lambda tree: tomli_w.dumps(tree, multiline_strings=True), tomllib.loads),
        ("a.yaml", yaml.safe_dump, yaml.safe_load),
    ],
)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    tree=tables(st.recursive(SCALARS, lambda x: st.lists(x) | tables(x), max_leaves=6)).filter(len),
    new=SCALARS,
)
def test_the_formats_own_library_reads_what_was_written(
    tmp_path_factory, name, dump, load, tree, new
):
    def filled(node):
        if isinstance(node, dict):
            return {key: filled(each) for key, each in node.items()}
        return [filled(each) for each in node] if isinstance(node, list) else new

    path = tmp_path_factory.getbasetemp() / name
    path.write_text(dump(tree), "utf-8")
    config = Config(path)
    assert load(config.render(dict.fromkeys(config.scalars(), new)).decode()) == filled(tree)
