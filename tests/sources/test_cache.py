import os
import subprocess
import sys
import tempfile

import platformdirs

from tmgrid.sources import cache
from tmgrid.storage.files import file_stamp

OTHER_RUN = """
import sys
from tmgrid.sources import cache
from tmgrid.storage.files import file_stamp
cache.hold(cache.cache_path("held"))
with cache.staging() as partial:
    partial.write_bytes(b"half")
    print(flush=True)
    sys.stdin.read()
"""


def add(name, size=100):
    path = cache.cache_path(name)
    with cache.staging() as partial:
        partial.write_bytes(bytes(size))
        cache.admit(partial, path)
    cache.release(path)
    return path


def names():
    return {path.name for path in cache.cache_dir().iterdir() if path.is_file()}


def test_the_longest_unused_go_first():
    paths = [add(name) for name in "abc"]
    for receipt in (cache.records_dir() / "receipts").iterdir():
        os.utime(receipt, (0, 0))
    cache.hold(paths[0])
    cache.release(paths[0])
    cache.trim(300)
    assert names() == {"a", "b", "c"}
    cache.trim(199)
    assert names() == {"a"}
    add("d")
    cache.trim(199)
    assert len(names()) == 1


def test_users_files_are_never_removed():
    add("ours")
    add("replaced").write_bytes(b"the user's own")
    cache.cache_path("theirs").write_bytes(bytes(1000))
    cache.discard([cache.cache_path("theirs")])
    cache.trim(0)
    assert names() == {"replaced", "theirs"}


def test_a_file_that_two_runs_download_at_once_does_not_change_under_the_first():
    before = file_stamp(add("a")), cache.cache_path("a").stat().st_ino
    assert (file_stamp(add("a")), cache.cache_path("a").stat().st_ino) == before


def test_a_held_file_stays_until_it_is_released():
    path = add("a")
    assert cache.hold(path)
    cache.trim(0)
    assert path.exists()
    cache.release(path)
    cache.trim(0)
    assert not cache.hold(path)


def test_another_runs_files_stay_until_it_is_killed():
    add("held"), add("idle")
    with subprocess.Popen([sys.executable, "-c", OTHER_RUN], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        cache.trim(0)
        assert names() == {"held"}
        assert len(list(cache.cache_dir().rglob("partial-*"))) == 1
        other.kill()
    cache.trim(0)
    assert {path.name for path in cache.cache_dir().rglob("*") if path.is_file()} <= {"lock", "total"}


def test_without_a_home_the_cache_is_private_and_temporary(monkeypatch, tmp_path):
    monkeypatch.delenv("TMGRID_CACHE_DIR")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: type(tmp_path)("~/.cache") / name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert add("a").parent.parent == tmp_path
    assert cache.cache_dir().stat().st_mode & 0o077 == 0
