import pytest
from fastapi import FastAPI

import asktell
from asktell_service.api.routers import Routers


def test_no_path_is_in_two_modules():
    app, routers = FastAPI(), []
    app.include_router = routers.append
    Routers(app).add_all()
    paths = [path for router in routers for path in {route.path for route in router.routes}]
    assert len(paths) == len(set(paths)) > 20


def test_a_local_client_finds_the_last_route_first_and_is_told_of_a_missing_one(tmp_path):
    with asktell.local(tmp_path / "asktell.db") as client:
        assert client._transport.call("GET", "/v1/clusterings")["items"] == []
        with pytest.raises(asktell.ApiError, match="there is no route"):
            client._transport.call("GET", "/v1/nothing")
