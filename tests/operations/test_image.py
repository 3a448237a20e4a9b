"""The image's steps, run without a container engine, and the Compose file."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from asktell import Client, Float
from testbed.programs import require
from testbed.servers import eventually, free_port

ROOT = Path(__file__).parents[2]
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
USER = "nobody" if IS_ROOT else None


def instructions(folder):
    """The Dockerfile's stages, each a list of (instruction, arguments), moved under `folder`."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    for path in ("/opt/asktell", "/data"):
        text = text.replace(path, f"{folder}{path}")
    lines = [line.split(" ", 1) for line in text.splitlines() if line and line[0] != "#"]
    starts = [i for i, (word, _) in enumerate(lines) if word == "FROM"]
    return [lines[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def variables(stage, word):
    pairs = [pair for each, rest in stage if each == word for pair in shlex.split(rest)]
    return dict(os.path.expandvars(pair).split("=", 1) for pair in pairs)


def python_folder():
    """Where a Python is that the unprivileged user may run; root's own may lie in its home."""
    return "/usr/bin" if IS_ROOT else str(Path(sys.executable).parent)


def build(stage, source):
    source.mkdir()
    env = os.environ | variables(stage, "ARG")
    env["PATH"] = python_folder() + os.pathsep + env["PATH"]
    for word, rest in stage:
        if word == "COPY":
            *names, target = rest.split()
            for name in names:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / target)
        elif word == "RUN":
            subprocess.run(["sh", "-c", rest], cwd=source, env=env, check=True, umask=0o022)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="asktell-image-") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.mark.slow
def test_the_image_installs_starts_and_stops_with_no_root_and_a_read_only_install(folder):
    building, running = instructions(folder)
    build(building, folder / "src")
    shutil.rmtree(folder / "src")
    subprocess.run(["chmod", "-R", "a-w", folder / "opt"], check=True)
    volume, port = folder / "data", free_port()
    volume.mkdir()
    if USER:
        shutil.chown(volume, USER)
    steps = dict(running)
    assert steps["USER"] not in ("0", "root")
    env = variables(running, "ENV") | {"HOME": str(volume), "ASKTELL_PORT": str(port)}
    inside = {"env": env, "cwd": steps["WORKDIR"], "user": USER}
    check = json.loads(steps["HEALTHCHECK"].partition("CMD")[2])

    def is_healthy():
        return subprocess.run(check, capture_output=True, **inside).returncode == 0

    assert not is_healthy()
    for start in ("first", "second"):
        with (folder / start).open("w") as log:
            server = subprocess.Popen(json.loads(steps["CMD"]), stderr=log, **inside)
        try:
            eventually(lambda: server.poll() is not None or is_healthy(), 400)  # noqa: B023
            token = (volume / "asktell.token").read_text().strip()
            with Client(f"http://127.0.0.1:{port}", token=token) as client:
                session = client.session("kept", {"x": Float(0, 1)})
                session.tell(session.ask(), 1.0)
                complete = session.info()["counts"]["complete"]
        finally:
            server.terminate()
        assert server.wait(120) == 0, (folder / start).read_text()
    assert complete == 2
    assert "Compiling" in (folder / "first").read_text()
    assert "Compiling" not in (folder / "second").read_text()


def compose_config(**env):
    profiles = [part for name in ("dask", "example", "gpu") for part in ("--profile", name)]
    command = [require("docker-compose"), "--env-file", os.devnull, *profiles, "config"]
    env["PATH"] = os.environ["PATH"]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def test_the_compose_file_is_valid_with_every_profile():
    config = compose_config(POSTGRES_PASSWORD="p@ss", ASKTELL_TOKEN="secret")
    assert config.returncode == 0, config.stderr
    assert all(name in config.stdout for name in ("dask-worker", "example-worker", "nvidia"))


def test_the_compose_file_has_no_default_password():
    config = compose_config(ASKTELL_TOKEN="secret")
    assert config.returncode != 0
    assert "POSTGRES_PASSWORD" in config.stderr
