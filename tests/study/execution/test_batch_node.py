"""A launch under a batch scheduler's limits: few cores, a long TMPDIR, and a kill at any time."""

import os

import pytest

from tests.support.epoch_log import EpochLog
from tests.support.processes import BackgroundProcess, build_launch_command, run_command
from tests.support.toy_data import write_space


@pytest.mark.slow
def test_a_launch_respects_cpu_affinity_and_deletes_a_killed_launchs_files(toy_settings, tmp_path):
    temporary, store = tmp_path / ("scratch directory " * 3), tmp_path / "my résultats"
    temporary.mkdir()
    space, log = (
        write_space(tmp_path / "s.yaml", toy_settings, trials=2),
        EpochLog(tmp_path / "log"),
    )
    command = "taskset", "-c", min(os.sched_getaffinity(0)), *build_launch_command(space, store)
    env = log.env | {"TMPDIR": temporary}
    with BackgroundProcess(*command, env=env) as driver:
        log.wait_for_epochs(driver, 1)
    assert list(temporary.iterdir())
    (store / ".partialabc" / "model").mkdir(parents=True)
    (store / "reports").mkdir(exist_ok=True)
    (store / "reports" / "s.html.01234567.partial").touch()
    output = run_command(*command, env=env).stderr
    assert "1 at a time" in output and "failed" not in output
    assert [*temporary.iterdir(), *store.rglob("*.partial*")] == []
    assert {path.name for path in tmp_path.iterdir()} == {
        "s.yaml",
        "log",
        temporary.name,
        store.name,
    }
