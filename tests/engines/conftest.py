import subprocess
from pathlib import Path

import pytest

from testbed.programs import require
from tests.support.sdk import environment

HERE = Path(__file__).parent
CLIENTS = HERE.parents[1] / "clients"
# As strict as an engine's build, and with neither exceptions nor RTTI.
CPP_FLAGS = [
    "-std=c++17",
    "-pthread",
    "-fno-exceptions",
    "-fno-rtti",
    "-Wall",
    "-Wextra",
    "-Werror",
]


def _compile(command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def build_cpp(tmp_path_factory):
    def build(source, *flags):
        program = tmp_path_factory.mktemp("cpp") / source.stem
        command = [require("g++", "clang++"), *CPP_FLAGS, f"-I{CLIENTS / 'cpp'}", source]
        if "-lcurl" in flags:
            require("curl-config")  # comes with libcurl's headers
        _compile([*command, "-o", program, *flags])
        return [program]

    return build


@pytest.fixture(scope="session")
def build_csharp(tmp_path_factory):
    def build(source):
        program = tmp_path_factory.mktemp("csharp") / f"{source.stem}.exe"
        flags = ["-warnaserror", "-r:System.Net.Http", f"-out:{program}"]
        _compile([require("mcs"), *flags, CLIENTS / "csharp" / "AskTell.cs", source])
        return [require("mono"), program]

    return build


@pytest.fixture(scope="session", params=["cpp", "csharp"])
def language(request):
    return request.param


@pytest.fixture(scope="session")
def example(language, build_cpp, build_csharp):
    """The command that runs this language's example."""
    if language == "cpp":
        return build_cpp(CLIENTS / "cpp" / "example.cpp", "-lcurl")
    return build_csharp(CLIENTS / "csharp" / "Example.cs")


@pytest.fixture(scope="session")
def probe(language, build_cpp, build_csharp):
    """The command that runs this language's probe, in a locale that writes 1234.5 as 1.234,5."""
    if language == "cpp":
        return build_cpp(HERE / "probe.cpp", "-lcurl", "-frtti")  # its own locale needs RTTI
    return build_csharp(HERE / "Probe.cs")


@pytest.fixture
def start_probe(probe, tmp_path):
    started = []

    def start(scenario, url, name, **variables):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command, env = [*probe, scenario, name], environment(ASKTELL_URL=url, **variables)
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
