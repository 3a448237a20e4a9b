import traceback

import pytest

from asktell_service.causes import cause, kind

FRAMES = "\n  at /game/fight.py:12 in fight\n  at /game/tune.py:3 in objective"
PROGRAM = "exit status 1; stderr ends:\n"


def chained_traceback():
    try:
        try:
            {}["mana"]
        except KeyError as error:
            raise ValueError("no mana\nin the second phase") from error
    except ValueError:
        return traceback.format_exc()


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("physics blew up", "physics blew up"),
        (" \n", ""),
        ("x" * 400, "x" * 299 + "…"),
        ("loading\nout of memory\n", "out of memory"),
        (f"KeyError: 'mana'{FRAMES}", "KeyError: 'mana'"),
        (f"Stuck: in a wall{FRAMES}\ncaused by KeyError('x')", "Stuck: in a wall"),
        (f"AssertionError: \nArrays differ{FRAMES}", "AssertionError: Arrays differ"),
        (
            f'  File "a.py", line 1\n    (\n    ^\nSyntaxError: unclosed{FRAMES}',
            "SyntaxError: unclosed",
        ),
        (chained_traceback(), "ValueError: no mana"),
        (
            "System.IO.IOException: no map\n   at Game.Load() in Game.cs:line 4",
            "System.IO.IOException: no map",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_the_cause_is_the_error_and_never_a_frame(error, expected):
    assert cause(error) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("loading\nno such map\n", "no such map"),
        ("ERROR: no sound card\n" + chained_traceback(), "ValueError: no mana"),
        ("\x1b[31merror: no such map\x1b[0m\nshutting down", "error: no such map"),
        (
            "ERROR: no sound card\nSCRIPT ERROR: Division by zero\n   at: fight (res://a.gd:4)\n"
            "ERROR: Resources still in use at exit\n   at: clear (core/resource.cpp:417)",
            "SCRIPT ERROR: Division by zero",
        ),
        (
            "terminate called after throwing an instance of 'std::out_of_range'\n  what():  no map",
            "what():  no map",
        ),
        (
            "thread 'main' panicked at a.rs:2:5:\nno map\nnote: run with `RUST_BACKTRACE=1`",
            "thread 'main' panicked at a.rs:2:5: no map",
        ),
        (
            "a.js:1\nthrow e;\n^\n\nTypeError: x is null\n    at f (a.js:1:7)\n\nNode.js v20.1.0",
            "TypeError: x is null",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_programs_cause_is_found_among_its_logs(output, expected):
    assert cause(PROGRAM + output) == f"exit status 1: {expected}"


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("IndexError: index 5 is past 3", "IndexError: index 12 is past 3", True),
        ("fell at x=-3.25", "fell at x=1e-05", True),
        ("TypeError: <Boss at 0x7f01>", "TypeError: <Boss at 0x7fa8>", True),
        ("KeyError: 'slot1'", "KeyError: 'slot2'", False),
        ("KeyError: 'mana'", "ValueError: 'mana'", False),
        ("exit status 1: no map", "exit status 3: no map", False),
    ],
)
def test_causes_are_one_kind_if_only_their_numbers_differ(first, second, same):
    assert (kind(first) == kind(second)) == same
