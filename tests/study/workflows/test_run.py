"""Faults on one machine, with real processes. execution/test_cluster.py has those of clusters."""

import contextlib
import json
import os
import shutil
import signal
import time

import psutil
import pytest

from study.tracking.client import open_client
from tests.support import hosts
from tests.support.epoch_log import EpochLog
from tests.support.invariants import check_invariants, list_mlflow_runs, open_repository
from tests.support.processes import (
    BackgroundProcess,
    build_launch_command,
    filter_by_command_line,
    filter_trial_workers,
    get_status,
    kill_processes,
    run_command,
    run_module,
)
from tests.support.toy_data import DESIGNED_RUN_COUNT, write_space

pytestmark = pytest.mark.slow


def test_a_study_killed_in_every_way_equals_an_uninterrupted_one(finished_store, tmp_path):
    space, log, store = (
        finished_store.parent / "toy.yaml",
        EpochLog(tmp_path / "log"),
        tmp_path / "s",
    )
    command = build_launch_command(space, store, "--parallel", 1)
    for signal_number, status in (
        (signal.SIGKILL, -9),
        (signal.SIGTERM, 130),
        (signal.SIGINT, 130),
    ):
        with BackgroundProcess(*command, env=log.env) as driver:
            log.wait_for_epochs(driver, 5)
            processes = driver.get_process_tree()
            # A terminal sends Ctrl-C to the entire process group.
            send_signal = os.killpg if signal_number == signal.SIGINT else os.kill
            send_signal(driver.popen.pid, signal_number)
            assert "Traceback" not in driver.wait_for_exit(status)
        # Ray's two agents exit by themselves, but only after a minute.
        kill_processes(filter_by_command_line(processes, "Agent"))
        _, alive = psutil.wait_procs(processes, timeout=30)
        assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert "interrupted" in run_module("study.status", "toy", "--store", store).stdout

    store = store.rename(tmp_path / "moved #1 100%")
    command = build_launch_command(space, store, "--parallel", 1)
    with BackgroundProcess(*command, env=log.env) as driver:
        log.wait_for_epochs(driver, 3)
        workers = filter_trial_workers(driver.get_process_tree())
        assert workers
        kill_processes(workers)
        driver.wait_for_exit()
    assert check_invariants(store, "toy", 7) == check_invariants(finished_store, "toy", 7)
    assert 1 <= log.count_repeated_epochs() <= 4


def test_a_study_killed_in_every_phase_equals_an_uninterrupted_one(designed_store, tmp_path):
    store, phases = tmp_path / "store", ["tuning", "factorial", "search", "replicate"]
    command = build_launch_command(designed_store.parent / "designed.yaml", store, "--parallel", 1)
    expected = check_invariants(designed_store, "designed", DESIGNED_RUN_COUNT)
    for phase in phases:
        with BackgroundProcess(*command, env=EpochLog(tmp_path / "log", 0.05).env) as driver:
            driver.wait_until(lambda phase=phase: f"({phase})" in driver.output)
        assert open_repository(store, "designed").list_trials()[-1].phase == phase
    run_command(*command)
    assert check_invariants(store, "designed", DESIGNED_RUN_COUNT) == expected


def test_a_second_launcher_is_refused_but_another_study_may_run(toy_settings, tmp_path):
    log, store = EpochLog(tmp_path / "log", delay_seconds=0.5), tmp_path / "store"
    space = write_space(tmp_path / "a.yaml", toy_settings | {"epochs": 1000})
    command = build_launch_command(space, store)
    with BackgroundProcess(*command, "--parallel", 1, env=log.env) as driver:
        log.wait_for_epochs(driver, 2)
        assert "Another launcher" in run_command(*command, status=1).stderr
        run_command(*command, "--name", "b", "--set", "epochs=2")
        status = get_status("a", store)
        html_path = run_module("study.report", "a", "--store", store).stdout.splitlines()[-1]
    assert status["running"] and status["trials"][0]["state"] == "running"
    assert "Still running" in (store / html_path).read_text(encoding="utf-8")
    check_invariants(store, "b", 4)


def test_trials_fail_individually_with_their_reasons(toy_settings, tmp_path):
    search = {"n_s": [2, 3, 4, 5], "lr": [0.01, 1e30]}
    start = [{"n_s": n_s, "lr": 0.01} for n_s in search["n_s"]]
    start.insert(1, {"n_s": 2, "lr": 1e30})
    space = write_space(tmp_path / "s.yaml", toy_settings, search, trials=5, start=start)
    log = EpochLog(tmp_path / "log", delay_seconds=0)
    faults = {"TEST_FAULTS": json.dumps({3: "raise", 4: "oom", 5: "die"})}
    run_command(*build_launch_command(space, tmp_path), env=log.env | faults)
    check_invariants(tmp_path, "s", 5)
    status = get_status("s", tmp_path)
    runs = {run.data.tags.get("trial"): run for run in list_mlflow_runs(tmp_path, "s")}
    assert status["best"]["number"] == 0
    for number, reason in enumerate(["diverged", "a bug", "out of memory", "worker died"], 1):
        assert status["trials"][number]["state"] == "failed"
        assert reason in status["trials"][number]["reason"]
        assert reason in runs[str(number)].data.tags["reason"]
        assert runs[str(number)].info.status == "FAILED"
    assert log.count_repeated_epochs() == 4  # Only the trial whose worker died was retried.


def test_a_study_whose_trials_all_fail_identically_stops_early(toy_settings, tmp_path):
    command = build_launch_command(
        write_space(tmp_path / "s.yaml", toy_settings, trials=50), tmp_path
    )
    message = run_command(*command, status=1, env={"TEST_FAULTS": '{"2": "raise"}'}).stderr
    assert "failed with the same error" in message and "a bug in this trial" in message
    assert len(open_repository(tmp_path, "s").list_trials()) < 10


@pytest.mark.skipif(bool(hosts.get_skip_reason()), reason="mounting a disk needs root on Linux")
def test_a_full_disk_keeps_the_previous_checkpoint(toy_settings, tmp_path):
    disk, log = tmp_path / "disk", EpochLog(tmp_path / "log")
    disk.mkdir()
    space = write_space(tmp_path / "s.yaml", toy_settings | {"epochs": 20}, trials=1)
    command = build_launch_command(space, tmp_path, "--checkpoints", disk)
    run_command("mount", "-t", "tmpfs", "-o", "size=2m", "none", disk)
    try:
        with BackgroundProcess(*command, env=log.env) as driver:
            log.wait_for_epochs(driver, 4)
            with (disk / "filler").open("wb", buffering=0) as filler:
                while driver.is_running:
                    with contextlib.suppress(OSError):
                        filler.write(bytes(4096))
                    time.sleep(0.001)
            assert "No space left" in driver.wait_for_exit(1)
        (disk / "filler").unlink()
        run_command(*command, env=log.env)
        assert check_invariants(tmp_path, "s", 1)[0][1] == "complete"
        assert log.count_repeated_epochs() <= 3
    finally:
        run_command("umount", disk)


def test_deleted_runs_and_corrupt_models_are_restored_in_a_copy(finished_store, tmp_path):
    store = shutil.copytree(finished_store, tmp_path / "copy")
    client = open_client(open_repository(store, "toy").store)
    for run in list_mlflow_runs(store, "toy")[::2]:
        client.delete_run(run.info.run_id)
    for path in store.glob("checkpoints/*/*"):
        path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    message = run_command(*build_launch_command(finished_store.parent / "toy.yaml", store)).stderr
    assert "is damaged" in message and "differs" not in message
    assert check_invariants(store, "toy", 7) == check_invariants(finished_store, "toy", 7)
