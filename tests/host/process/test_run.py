import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capmatrix.host.process.run import run_process


def test_the_time_limit_ends_a_scripts_children_too(tmp_path):
    finished = run_process(["sh", "-c", "sleep 60 & echo $! > pid; wait"], 1, tmp_path)
    assert finished.status is None
    stat = Path("/proc", (tmp_path / "pid").read_text().strip(), "stat")
    for _ in range(100):
        if not stat.exists() or ") Z" in stat.read_text():
            return
        time.sleep(0.05)
    pytest.fail("the child is still running")


def test_each_of_several_tools_has_its_own_time_limit_also_after_a_pause():
    def status(seconds_and_limit):
        seconds, limit = seconds_and_limit
        return run_process(["sleep", str(seconds)], limit).status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(status, [(20, 0.1), (0.4, 20)])) == [None, 0]
    time.sleep(0.2)
    assert status((20, 0.1)) is None


def test_a_users_own_settings_for_malloc_reach_the_tool(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.arena_max=1")
    output = run_process(["printenv", "GLIBC_TUNABLES"], 20).output
    assert output == "glibc.malloc.arena_max=1\n"
