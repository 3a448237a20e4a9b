import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_full_package_has_the_clients_version_command_and_dependencies():
    full, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "clients/python")
    )
    assert (client["version"], client["scripts"]) == (full["version"], full["scripts"])
    assert set(client["dependencies"]) <= set(full["dependencies"])
