"""`asktell run`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from asktell._cli.best import report
from asktell._cli.config_file import read_tuning
from asktell._cli.connection import DatabaseOption, UrlOption, connect
from asktell._cli.invocation import Invocation
from asktell._cli.output import note
from asktell._cli.program import Program, check_can_start
from asktell._cli.session_file import read_session_file
from asktell._client import Client
from asktell._config import Tuning
from asktell._errors import ApiError, AskTellError
from asktell._progress import budget_used
from asktell._result import COUNTS
from asktell._session import Session


def run(
    file: Annotated[Path, typer.Argument(metavar="SESSION.toml", help="The session to work on.")],
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="What to tune, after --.")
    ],
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The game's config. Each trial's copy is {config}."),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=1024, help="Copies to run at once.")] = 1,
    timeout: Annotated[
        float | None, typer.Option(min=0.001, help="Fail a trial after this many seconds.")
    ] = None,
    max_failures: Annotated[
        int, typer.Option(min=1, help="Stop when this many trials fail before any succeeds.")
    ] = 10,
    url: UrlOption = None,
    database: DatabaseOption = None,
) -> None:
    """Tune any program. Run it again to resume.

    COMMAND gets each parameter as {NAME} in its arguments and as ASKTELL_PARAM_NAME in its
    environment, and all of them in the JSON file {params_file}. {seed} and {trial} work too.
    With --config, {config} is a copy of that file with the trial's values.
    In self-play the other side is {opponent.NAME}, {opponent_params_file} and {opponent_config}.
    The last line of its output is the result: a number, or a JSON object of metrics.
    With early_stopping, a line such as {"step": 3, "value": 0.4} is a report.
    """
    body = read_session_file(file)
    space = body["space"] if isinstance(body.get("space"), dict) else {}
    tuning = read_tuning(config, space) if config else None
    invocation = Invocation(command, space, tuning, self_play=body.get("matches") == "self")
    check_can_start(command[0])
    for warning in invocation.warnings():
        note(warning)
    with connect(url, database, create=True) as client:
        session = _join(client, file, body, tuning)
        definition = session.info()
        _announce(definition, client)
        program = Program(invocation, _result_fields(definition), timeout)
        try:
            best = session.optimize(
                program, workers=workers, processes=False, max_failures=max_failures
            )
        except KeyboardInterrupt:
            note("Stopped. Run the same command again to resume.")
            raise
        finally:
            program.stop()
    if best is None:
        raise AskTellError(f"session {session.name} finished with no feasible result")
    report(session.name, best)
    if len(best.objectives or ()) > 1:
        note(f"asktell best {session.name} lists the front, and its --where picks another trial.")


def _result_fields(definition: dict[str, Any]) -> list[str]:
    """The fields by which a result differs from an engine's JSON log."""
    if definition["matches"]:
        return list(COUNTS)
    return [*(definition["objectives"] or ()), *(definition["goals"] or ())] or ["value"]


def _join(client: Client, file: Path, body: dict[str, Any], tuning: Tuning | None) -> Session:
    if tuning:
        body = body | {"space": tuning.space(_stored_space(client, body["name"]))}
    try:
        session = client._create(body)
    except ApiError as error:
        if error.status not in (409, 413, 422):
            raise
        advice = "; give it another name to start afresh" if error.status == 409 else ""
        if tuning and error.status == 422 and "start" in error.detail:
            advice = f"; with no start of its own, it starts from {tuning.config.path}"
        raise AskTellError(f"{file}: {error.detail.rstrip('.')}{advice}") from None
    _extend(session, body)
    return session


def _stored_space(client: Client, name: Any) -> dict[str, Any] | None:
    try:
        return dict(client.session(str(name))._exchange.membership.definition["space"])
    except ApiError:  # there is none yet; any other refusal comes again on creating it
        return None


def _extend(session: Session, body: dict[str, Any]) -> None:
    """An edited file may ask more of a session, but a stale copy of it must not cut one short."""
    now = session.info()
    signs = {"max_trials": 1, "target": 1 if now["direction"] == "maximize" else -1}
    for field, sign in signs.items():
        if body.get(field, now[field]) == now[field]:
            continue
        if now[field] is not None and sign * body[field] > sign * now[field]:
            try:
                session.update(**{field: body[field]})
                continue
            except ApiError as error:
                if error.status != 403:  # a worker's token may not
                    raise
        note(f"The session keeps its {field} ({now[field]}), not the file's {body[field]}.")


def _announce(session: dict[str, Any], client: Client) -> None:
    name, place = session["name"], client._transport.wire.address
    done = budget_used(session)
    if session["status"] == "finished":
        note(f"{name} has already finished ({session['finish_reason']}) after {done} trials.")
        if session["finish_reason"] == "max_trials":
            note("Raise max_trials in the file to go on, or give it another name to start afresh.")
        return
    note(f"Resuming {name} after {done} trials ({place})." if done else f"Tuning {name} ({place}).")
    if session["max_trials"] is None and session["target"] is None:
        note("It has no max_trials or target, so it runs until you press Ctrl-C.")
