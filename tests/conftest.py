import dataclasses
import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from tests.standins.forecasts import FEW_LEVELS, GfsMirror, Nomads
from tmgrid.sources.weather.providers.forecasts import CENTRES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ["TMGRID_TEST_DATA"]).resolve() if os.environ.get("TMGRID_TEST_DATA") else None


@pytest.fixture(scope="session")
def real_data():
    if REAL_DATA is None:
        pytest.skip("TMGRID_TEST_DATA is not set")
    return REAL_DATA


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the user's cache or credentials, or resolves any host but this one."""
    for name in list(os.environ):
        if name.startswith(("TMGRID_", "CDSAPI_", "ECMWF_")) and name != "TMGRID_TEST_DATA":
            monkeypatch.delenv(name)
    private = tmp_path_factory.mktemp("private")
    monkeypatch.setenv("TMGRID_CACHE_DIR", str(private / "cache"))
    monkeypatch.setenv("CDSAPI_RC", str(private / "cdsapirc"))
    monkeypatch.setenv("ECMWF_DATASTORES_RC_FILE", str(private / "ecmwfdatastoresrc"))
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host not in (None, "", "localhost", "127.0.0.1", "::1"):
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def few_levels(monkeypatch):
    """Each message costs a request, and most tests do not need them all."""
    for name, centre in CENTRES.items():
        monkeypatch.setitem(CENTRES, name, dataclasses.replace(centre, levels=FEW_LEVELS))


@pytest.fixture
def gfs(monkeypatch, clock, few_levels):
    """A mirror that runs by the `clock` of the test's own module."""
    with GfsMirror() as server:
        monkeypatch.setenv("TMGRID_GFS_URL", server.url)
        yield server


@pytest.fixture
def nomads(monkeypatch, gfs):
    with Nomads(gfs.runs) as server:
        monkeypatch.setenv("TMGRID_NOMADS_URL", server.url)
        yield server
