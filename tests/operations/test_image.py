"""The image, built from the Dockerfile and run with no daemon, and the Compose file."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from asktell import Client, Float
from testbed.programs import require
from testbed.servers import eventually, free_port

ROOT = Path(__file__).parents[2]
USER = 10001


@pytest.fixture
def buildah(tmp_path):
    """The command, with a store of its own."""
    if os.name != "posix" or os.geteuid() != 0:
        pytest.skip("needs root, to build an image")
    store = ["--root", tmp_path / "store", "--runroot", tmp_path / "run"]
    command = [require("buildah"), "--storage-driver", "vfs", *store]
    yield command
    output(*command, "rm", "--all")
    output(*command, "rmi", "--all", "--force")


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


def make_base(buildah, folder):
    """Debian with its own Python stands in for the python image, so that no registry is needed."""
    archive = folder / "base.tar"
    packages = "--include=python3,python3-venv,ca-certificates,passwd"
    output(require("mmdebstrap"), "--variant=apt", packages, "bookworm", archive)
    base = output(*buildah, "from", "scratch")
    output(*buildah, "add", base, archive, "/")
    archive.unlink()
    settings = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    if "PIP_INDEX_URL" in os.environ:
        settings["PIP_INDEX_URL"] = os.environ["PIP_INDEX_URL"]
    if "PIP_CERT" in os.environ:
        settings["PIP_CERT"] = "/etc/pip.crt"
        output(*buildah, "copy", base, os.environ["PIP_CERT"], settings["PIP_CERT"])
    output(*buildah, "config", *(f"--env={name}={v}" for name, v in settings.items()), base)
    output(*buildah, "commit", "--rm", "--format", "docker", base, "localhost/base")
    return "localhost/base"


@contextlib.contextmanager
def serving(buildah, volume, log):
    """A new container on this volume, as its own user, once its health check passes."""
    image = json.loads(output(*buildah, "inspect", "--type", "image", "asktell"))["Docker"][
        "config"
    ]
    container, port = output(*buildah, "from", "--pull-never", "asktell"), free_port()
    run = [*buildah, "run", "--isolation", "chroot"]
    owners = "id -u; stat -c %u /data; find /opt/asktell -writable -not -type l"
    assert output(*run, container, "sh", "-c", owners).split() == [str(USER)] * 2
    # buildah would mount an empty volume of its own over the one that it is given.
    assert list(image["Volumes"]) == ["/data"]
    output(*buildah, "config", "--volume=/data-", container)
    # The network is the host's, so the server keeps to loopback.
    settings = ["ASKTELL_HOST=127.0.0.1", f"ASKTELL_PORT={port}", "ASKTELL_TOKEN=sesame"]
    run += [f"--volume={volume}:/data", *(f"--env={each}" for each in settings), container]

    def is_healthy():
        check = [*run, *image["Healthcheck"]["Test"][1:]]
        return subprocess.run(check, capture_output=True).returncode == 0

    def answers():
        assert server.poll() is None, log.read_text()
        return '"Ready"' in log.read_text()

    assert not is_healthy()
    start = f"echo $$ > /data/pid; exec {shlex.join(image['Cmd'])}"
    with log.open("w") as stream:
        server = subprocess.Popen(
            [*run, "sh", "-c", start], stdin=subprocess.DEVNULL, stderr=stream
        )
    try:
        eventually(answers, 900)
        assert is_healthy()
        with Client(f"http://127.0.0.1:{port}", token="sesame") as client:
            yield client
    finally:
        if server.poll() is None:
            os.kill(int((volume / "pid").read_text()), signal.SIGTERM)
    assert server.wait(120) == 0, log.read_text()


@pytest.mark.slow
@pytest.mark.timeout(3000)
def test_the_image_tunes_a_session_as_its_own_user_and_keeps_it_in_its_volume(buildah, tmp_path):
    base = f"--build-arg=PYTHON_IMAGE={make_base(buildah, tmp_path)}"
    output(*buildah, "build", "--isolation=chroot", "--format=docker", base, "--tag=asktell", ROOT)
    volume, first, second = tmp_path / "volume", tmp_path / "first", tmp_path / "second"
    volume.mkdir()
    os.chown(volume, USER, USER)
    with serving(buildah, volume, first) as client:
        session = client.session("kept", {"x": Float(0, 1)}, seed=0)
        for _ in range(60):
            trial = session.ask()
            session.tell(trial, (trial.params["x"] - 0.7) ** 2)
        best = session.best()
        assert best.params["x"] == pytest.approx(0.7, abs=0.1)
    with serving(buildah, volume, second) as client:
        session = client.session("kept")
        assert session.info()["counts"]["complete"] == 60
        assert session.best().params == best.params
    assert (volume / "asktell.db").stat().st_uid == USER
    assert "Compiling" in first.read_text()
    assert "Compiling" not in second.read_text()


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
