"""`asktell demo`"""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Annotated, Any

import typer

from asktell import _server
from asktell._cli.best import describe_range, show_params
from asktell._cli.connection import DatabaseOption
from asktell._cli.output import show, table
from asktell._client import Client
from asktell._parameters import Float
from asktell._progress import Display
from asktell._session import Session

SPACE: dict[str, dict[str, Any]] = {
    "knight.damage": Float(18, 36, step=0.1, start=28),
    "knight.armour": Float(0.1, 0.6, step=0.01, start=0.5),
    "archer.damage": Float(10, 20, step=0.1, start=12),
    "mage.damage": Float(24, 48, step=0.1, start=32),
}
_FAIR = {"low": 0.45, "high": 0.55}
GOALS: dict[str, dict[str, float]] = {
    "knight_beats_archer": _FAIR,
    "archer_beats_mage": _FAIR,
    "mage_beats_knight": _FAIR,
    "seconds": {"low": 6, "high": 10},
}
_WORKERS = 4
_TRIALS = 100
_CHECK_DUELS = 20_000


def demo(
    seed: Annotated[int | None, typer.Option(min=0, help="For the search.")] = None,
    database: DatabaseOption = None,
) -> None:
    """Balance a small combat game, with a server and four workers."""
    with _server.in_background(database) as (url, token), Client(url, token=token) as client:
        session = client.session(
            _free_name(client), SPACE, goals=GOALS, noisy=True, max_trials=_TRIALS, seed=seed
        )
        show(f"Balancing a knight, an archer and a mage: {_WORKERS} workers, server at {url}.")
        _run_workers(session, url, token)
        tuned = session.best().params
    _compare({name: spec["start"] for name, spec in SPACE.items()}, tuned)
    show()
    show(f"The session is kept as {session.name}. Next:")
    option = " --database ..." if database else ""
    show(f"  asktell best {session.name} --toml{option}   the values, for a game's config")
    show(f"  asktell serve{option}   the dashboard")


def _free_name(client: Client) -> str:
    taken = {session["name"] for session in client.sessions()}
    names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _run_workers(session: Session, url: str, token: str) -> None:
    stop = threading.Event()
    clients = [Client(url, token=token, worker=f"arena-{i + 1}") for i in range(_WORKERS)]
    with ThreadPoolExecutor(_WORKERS) as pool, Display(session._transport, session._path) as bar:
        try:
            workers = [pool.submit(_work, client, session.name, stop) for client in clients]
            while wait(workers, timeout=0.1).not_done:
                bar.refresh()
        finally:
            stop.set()
    for worker in workers:
        worker.result()


def _work(client: Client, name: str, stop: threading.Event) -> None:
    """All that a game server has to do."""
    from asktell._cli.combat import play  # needs NumPy, which a client-only install lacks

    with client, client.session(name) as session:
        trial = session.ask()
        while trial and not stop.is_set():
            trial = session.tell(trial, metrics=play(trial.params, trial.seed), ask=True)


def _compare(start: dict[str, Any], tuned: dict[str, Any]) -> None:
    """Judges on duels that the search never saw: trials' seeds are below 2**31."""
    from asktell._cli.combat import play

    before, after = (play(params, 2**31, _CHECK_DUELS) for params in (start, tuned))
    show()
    show_params(tuned, start)
    show()
    listing = table(f"In {_CHECK_DUELS:,} fresh duels", "Goal", "Before", "After")
    for name, goal in GOALS.items():
        verdicts = (
            f"{value:5.2f} {'met' if goal['low'] <= value <= goal['high'] else 'missed'}"
            for value in (before[name], after[name])
        )
        listing.add_row(name, describe_range(goal), *verdicts)
    show(listing)
