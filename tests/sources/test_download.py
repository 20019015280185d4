import socket
import time
import traceback
import zipfile
import zlib
from datetime import timedelta

import numpy as np
import pytest

from tests.standins import Reply, serve_files
from tests.standins.server import Server
from tmgrid.core import period
from tmgrid.core.errors import RecipeError, TmgridError, TryLaterError
from tmgrid.sources import cache, download
from tmgrid.sources.download import NotFoundError, fetch, service_url

BODY = b"0123456789" * 1000


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    with serve_files({"a.txt": BODY}) as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(download.Deadline, "wait", lambda self, seconds: seconds and waits.append(seconds))
    return waits


def test_a_file_is_downloaded_once(server):
    paths = {fetch(f"{server.url}/a.txt", "x/a.txt") for _ in range(2)}
    assert paths == {cache.cache_dir() / "x/a.txt"}
    assert paths.pop().read_bytes() == BODY
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", [429, 500, 503, "cut", Reply(body=b"<html>log in</html>"), Reply(delay=5)])
def test_passing_faults_are_retried(server, waits, monkeypatch, fault):
    def check(path):
        assert path.read_bytes() == BODY

    monkeypatch.setattr(download, "TIMEOUT", (5, 0.5))
    server.fail(fault)
    assert fetch(f"{server.url}/a.txt", "a.txt", check=check).read_bytes() == BODY
    assert waits[0] == download.RETRY_WAITS[0]


def test_retries_are_bounded_and_leave_nothing(server, waits):
    server.fail("cut", times=10)
    with pytest.raises(TryLaterError, match="a.txt: the download was cut short"):
        fetch(f"{server.url}/a.txt", "a.txt")
    assert tuple(waits) == download.RETRY_WAITS
    assert {path.name for path in cache.cache_dir().rglob("*") if path.is_file()} <= {"lock"}


class RangeServer(Server):
    """Serves each of some versions of a file once, and then the last for good."""

    def __init__(self, *versions, heeds_if_range=True):
        super().__init__()
        self.versions, self.heeds_if_range, self.starts = list(versions), heeds_if_range, []

    def answer(self, method, path, headers, body):
        content = self.versions.pop(0) if len(self.versions) > 1 else self.versions[0]
        tag = {"ETag": f'"{zlib.crc32(content)}"'}
        is_stale = self.heeds_if_range and headers.get("If-Range") != tag["ETag"]
        start = 0 if is_stale else int(headers.get("Range", "bytes=0-")[6:-1])
        self.starts.append(start)
        if not start:
            return Reply(200, content, tag)
        return Reply(206, content[start:], tag | {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"})


LARGE, OTHER = (np.random.default_rng(seed).bytes(2**23) for seed in (0, 1))


def test_a_cut_download_resumes_through_more_cuts_than_there_are_retries_and_an_outage():
    with RangeServer(LARGE) as server:
        for fault in ("cut", 503, 503, "cut", "cut", "cut", "cut"):
            server.fail(fault)
        assert fetch(f"{server.url}/a", "a").read_bytes() == LARGE
    assert server.starts == [2**23 - 2**left for left in range(23, 17, -1)]


@pytest.mark.parametrize("heeds_if_range", [True, False])
def test_a_file_that_changed_meanwhile_is_not_spliced(heeds_if_range):
    with RangeServer(LARGE, OTHER, heeds_if_range=heeds_if_range) as server:
        server.fail("cut")
        assert fetch(f"{server.url}/a", "a").read_bytes() == OTHER


def test_a_file_that_fails_its_check_is_not_cached(server):
    with pytest.raises(TryLaterError, match="not a zip file"):
        fetch(f"{server.url}/a.txt", "a.zip", check=zipfile.ZipFile)
    assert not (cache.cache_dir() / "a.zip").exists()


def test_retry_after_is_obeyed_within_reason(server, waits):
    server.fail(Reply(429, headers={"Retry-After": "77"}))
    server.fail(Reply(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}))
    with pytest.raises(TryLaterError, match="503"):
        fetch(f"{server.url}/a.txt", "a.txt")
    assert waits == [77]


@pytest.mark.parametrize(("status", "error"), [(404, NotFoundError), (403, TryLaterError)])
def test_refusals_are_not_retried(server, status, error):
    server.fail(status)
    with pytest.raises(error):
        fetch(f"{server.url}/a.txt", "a.txt")
    assert len(server.requests) == 1


def test_an_unknown_host_fails_at_once(server, waits, monkeypatch):
    def unknown(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(TryLaterError, match="cannot be resolved"):
        fetch(f"{server.url}/a.txt", "a.txt")
    assert waits == []


def test_an_oversized_file_is_refused(server, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 100)
    with pytest.raises(TryLaterError, match="limit"):
        fetch(f"{server.url}/a.txt", "a.txt")


def test_a_download_stops_at_the_deadline(server, tmp_path):
    with pytest.raises(TryLaterError, match="deadline"):
        download.save(f"{server.url}/a.txt", tmp_path / "a", download.Deadline(time.monotonic()))


@pytest.mark.parametrize("fault", [404, 500, "cut"])
def test_messages_hold_no_secret(server, caplog, fault):
    caplog.set_level("DEBUG", "tmgrid")
    server.fail(fault, times=10)
    url = server.url.replace("//", "//user:SECRET@") + "/a.txt?token=SECRET"
    with pytest.raises(TryLaterError) as caught:
        fetch(url, "a.txt")
    assert "SECRET" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_the_proxy_is_used(server, monkeypatch):
    with serve_files({"a.txt": b"by proxy"}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)
        assert fetch(f"{server.url}/a.txt", "a.txt").read_bytes() == b"by proxy"
    assert server.requests == []


def test_an_old_copy_is_renewed_but_a_users_file_is_not(server, monkeypatch):
    ours = fetch(f"{server.url}/a.txt", "a.txt")
    ours.with_name("mine.txt").write_bytes(b"mine")
    server.files["a.txt"] = b"new"
    assert fetch(f"{server.url}/a.txt", "a.txt", max_age=timedelta(days=1)).read_bytes() == BODY
    later = period.now() + np.timedelta64(2, "D")
    monkeypatch.setattr(period, "now", lambda: later)
    assert fetch(f"{server.url}/a.txt", "a.txt", max_age=timedelta(days=1)).read_bytes() == b"new"
    assert fetch(f"{server.url}/a.txt", "mine.txt", max_age=timedelta(days=1)).read_bytes() == b"mine"


def test_a_name_cannot_leave_the_cache(server):
    with pytest.raises(TmgridError, match="inside the cache"):
        fetch(f"{server.url}/a.txt", "../a.txt")


def test_the_recipe_then_the_environment_choose_the_address(monkeypatch):
    assert service_url("igra", "http://localhost/usual/") == "http://localhost/usual"
    monkeypatch.setenv("TMGRID_IGRA_URL", "http://localhost/mirror")
    assert service_url("igra", "http://localhost/usual") == "http://localhost/mirror"
    assert service_url("igra", "http://localhost/usual", "http://localhost/mine") == "http://localhost/mine"
    with pytest.raises(RecipeError, match="http"):
        service_url("igra", "http://localhost/usual", "mirror/igra")
