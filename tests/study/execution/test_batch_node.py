"""A launch under a batch scheduler's limits: few and busy cores, a long TMPDIR, and a kill."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.epoch_log import EpochLog
from tests.support.processes import (
    BackgroundProcess,
    build_launch_command,
    run_command,
    write_clashing_modules,
)
from tests.support.toy_data import write_space


@pytest.mark.slow
def test_a_launch_respects_cpu_affinity_waits_for_ray_and_deletes_a_killed_launchs_files(
    toy_settings, tmp_path
):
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
    env["TEST_AGENT_FAULT"] = 16  # The raylet allows 15 s for an agent that chooses its own port.
    output = run_command(*command, env=env | write_clashing_modules(store), cwd=store).stderr
    assert "1 at a time" in output and "failed" not in output
    assert [*temporary.iterdir(), *store.rglob("*.partial*")] == []
    assert {path.name for path in tmp_path.iterdir()} == {
        "s.yaml",
        "log",
        temporary.name,
        store.name,
    }


@pytest.mark.slow
def test_if_ray_cannot_start_its_logs_are_kept_and_named(toy_settings, tmp_path):
    command = build_launch_command(write_space(tmp_path / "s.yaml", toy_settings), tmp_path)
    message = run_command(*command, status=1, env={"TEST_AGENT_FAULT": "exit"}).stderr
    assert "Ray could not start" in message and "Traceback" not in message
    log_directory = Path(message.partition("Its logs are in")[2].split()[0])
    try:
        assert "an injected fault" in (log_directory / "raylet.err").read_text()
    finally:
        shutil.rmtree(log_directory.parent)
