"""Tune a chess engine by self-play from spoiled settings, and check the gain with fresh games.

    sudo apt install toga2
    pip install . chess
    python examples/chess_engine.py

It works for the server at ASKTELL_URL if that is set, and otherwise keeps its session in
asktell.db. The engine looks only one ply ahead, and then at captures,
so that this takes minutes and not days.
"""

import contextlib
import math
import os
import random
import statistics
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import chess

import asktell

ENGINE = "/usr/games/toga2"
DEPTH, OPENING_PLIES, MOST_PLIES = 1, 6, 160
WORKERS = 4
DECISIVE = 900  # centipawns

# The weights of Toga's evaluation, in percent. Its authors set each to 100.
SPOILED = {
    "Material": 160,
    "Piece Activity": 20,
    "Piece Square Activity": 250,
    "King Safety": 280,
    "Pawn Structure": 280,
    "Passed Pawns": 20,
}
SPACE = {
    option.replace(" ", "_"): asktell.Int(0, 400, start=start) for option, start in SPOILED.items()
}

Params = dict[str, Any]


class Engine:
    """A process that speaks UCI."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, process.stdout

    def set(self, options: Params) -> None:
        for name, value in options.items():
            self._send(f"setoption name {name.replace('_', ' ')} value {value}")

    def new_game(self) -> None:
        self._send("ucinewgame")

    def think(self, moves: list[str]) -> tuple[str, bool]:
        """Its move, and whether it has seen that it is lost."""
        self._send(f"position startpos moves {' '.join(moves)}\ngo depth {DEPTH}")
        is_lost = False
        for words in map(str.split, self._output):
            if "score" in words:
                kind, score = words[words.index("score") + 1 :][:2]
                is_lost = int(score) < (0 if kind == "mate" else -DECISIVE)
            if words[:1] == ["bestmove"]:
                return words[1], is_lost
        raise RuntimeError("the engine has crashed")

    def _send(self, command: str) -> None:
        print(command, file=self._input, flush=True)


@contextlib.contextmanager
def engine(params: Params) -> Iterator[Engine]:
    """A new process each time: Toga's caches outlive a change of its settings."""
    pipes: Params = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(ENGINE, **pipes) as process:
        started = Engine(process)
        started.set({"Hash": 4, "OwnBook": "false", **params})
        yield started
        process.kill()


def opening(seed: int) -> chess.Board:
    dice, board = random.Random(seed), chess.Board()
    while board.ply() < OPENING_PLIES and not board.is_game_over():
        board.push(dice.choice(list(board.legal_moves)))
    return board


def winner(board: chess.Board, white: Engine, black: Engine) -> Engine | None:
    """A side resigns once both it and the count of the pieces say that it is lost."""
    white.new_game()
    black.new_game()
    moves = [move.uci() for move in board.move_stack]
    while not board.is_game_over() and board.ply() < MOST_PLIES and not board.is_repetition():
        mover, other = (white, black) if board.turn else (black, white)
        move, is_lost = mover.think(moves)
        if is_lost and material(board, not board.turn) - material(board, board.turn) >= 7:
            return other
        board.push_uci(move)
        moves.append(move)
    return (black if board.turn else white) if board.is_checkmate() else None


def material(board: chess.Board, side: chess.Color) -> int:
    worths = zip(chess.PIECE_TYPES, (1, 3, 3, 5, 9, 0), strict=True)
    return sum(worth * len(board.pieces(piece, side)) for piece, worth in worths)


def pair(params: Params, opponent: Params, seed: int) -> dict[str, int]:
    """Two games from one opening, with the colours swapped."""
    with engine(params) as ours, engine(opponent) as theirs:
        winners = [winner(opening(seed), ours, theirs), winner(opening(seed), theirs, ours)]
    return {
        "wins": winners.count(ours),
        "draws": winners.count(None),
        "losses": winners.count(theirs),
    }


def tune(
    client: asktell.Client, name: str = "toga", pairs: int = 600, **fields: Any
) -> asktell.Best:
    session = client.session(name, SPACE, matches="self", max_trials=pairs, **fields)
    session.optimize(
        lambda trial: pair(trial.params, trial.opponent or {}, trial.seed),
        workers=WORKERS,
        processes=False,
    )
    return session.best()


def check(params: Params, pairs: int = 200) -> list[float]:
    """Elo over the spoiled settings, and the ends of its 95% interval, from other openings."""
    with ThreadPoolExecutor(WORKERS) as pool:
        games = list(pool.map(lambda number: pair(params, SPOILED, 2**31 + number), range(pairs)))
    scores = [(each["wins"] + each["draws"] / 2) / 2 for each in games]
    mean, reach = statistics.mean(scores), 1.96 * statistics.stdev(scores) / math.sqrt(pairs)
    ends = (min(max(score, 0.001), 0.999) for score in (mean, mean - reach, mean + reach))
    return [400 * math.log10(score / (1 - score)) for score in ends]


if __name__ == "__main__":
    with asktell.Client() if os.environ.get("ASKTELL_URL") else asktell.local() as client:
        best = tune(client)
    elo = "{:+.0f} Elo ({:+.0f} to {:+.0f})"
    print(best.params)
    print(f"The session says {best.verdict}:", elo.format(best.gain, *best.gain_interval or (0, 0)))
    print("Fresh games say", elo.format(*check(best.params)))
