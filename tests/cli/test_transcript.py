import os

import pytest

from asktell._cli.pipe import listening
from asktell._cli.transcript import Transcript


def outcome(output, wanted=("value",)):
    transcript = Transcript(wanted)
    with listening(transcript.read) as pipe:
        os.write(pipe, output if isinstance(output, bytes) else output.encode())
    return transcript.outcome()


@pytest.mark.parametrize(
    ("output", "result"),
    [
        ("-.5", -0.5),
        ("50%\r100%\r1e-3", 0.001),
        ("2.5\r\n".encode("utf-16"), 2.5),
        ('log\r\n {"value": 1}\n\n', {"value": 1}),
        ('{"value": 1}\n2', 2),
        ('{"value": 1}\n{"value": 2}\n7\nERROR: 3 resources still in use', {"value": 2}),
        ('{"value": 1}\n{"level": "info", "message": "bye", "error": null}', {"value": 1}),
        ('{"value": 1}\n{"step": 9, "value": 2}\n{not json}', {"value": 1}),
        ('{"value": 1}\n{"error": "desync"}\nbye', {"error": "desync"}),
    ],
)
def test_the_result_is_the_last_line_or_else_the_last_object_that_is_one(output, result):
    assert outcome(output) == result


@pytest.mark.parametrize("result", ['{"wins": 1}', '{"metrics": {"wins": 1}}'])
def test_with_goals_only_their_metrics_make_a_result(result):
    assert "wins" in str(outcome(result + '\n{"value": 3}\n60', wanted=["wins"]))


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("", "no result"),
        ("1\ndone", "no finite number or JSON object: 'done'"),
        ("0,5", "decimals with a point"),
        ('{"value": 1}\nnan', "no finite number"),
        ("1e999", "no finite number"),
        ("1_0", "no finite number"),
        ("[1]", "no finite number"),
        ('{"score": 1}', 'no JSON object with "value"'),
        ('{"step": 1, "value": 1}', "report"),
        ('{"step": 1, "value": 1}\nbye', "no result"),
        ('{"value": 1}\n{"value": nan}\nbye', "not valid JSON"),
    ],
)
def test_nothing_else_is_guessed_at(output, cause):
    with pytest.raises(ValueError, match=cause):
        outcome(output)
