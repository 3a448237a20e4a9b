import os
from pathlib import Path

from testbed.servers import eventually, unique

# The first trial is good. Each later one is hopeless, and would take minutes, as would its child.
GAME = """
[ "$1" = 1 ] && value=0 || { value=9; exec 3> alive; sleep 600 & }
echo '{"step": "loading"}'
for step in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; do
    [ "$1" != 1 ] && [ $step = 7 ] && sleep 600
    echo "{\\"step\\": $step, \\"value\\": $value, \\"fps\\": [60]}"
done
echo $value
"""


def run(asktell):
    name = unique()
    Path("game.sh").write_text(GAME)
    Path("s.toml").write_text(
        f'name = "{name}"\nmax_trials = 3\nearly_stopping = "rounds"\nalgorithm = "random"\n'
        'space.x = { type = "float", low = 0, high = 1 }'
    )
    done = asktell("run", "s.toml", "--timeout", 40, "--", "sh", "game.sh", "{trial}")
    assert done.status == 0, done.err
    return name


def test_a_stopped_program_is_ended_with_its_children(asktell, client):
    os.mkfifo("alive")
    with open(os.open("alive", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        session = client.session(run(asktell))
        eventually(lambda: pipe.read() == b"")  # None while a child holds the other end
    assert [trial["status"] for trial in session.trials()] == ["complete", "stopped", "stopped"]
    assert session.curves()[-1]["steps"] == list(range(1, 17))
