"""Real Ray nodes in network namespaces, with PostgreSQL, an MLflow server and an S3 server."""

import json
import re
import shutil
import sys

import pytest

from study.storage.trial import Hardware
from tests import soak
from tests.support import hosts
from tests.support.epoch_log import EpochLog
from tests.support.hosts import require_hosts
from tests.support.invariants import open_repository
from tests.support.processes import (
    build_command,
    build_launch_command,
    run_command,
    write_clashing_modules,
)
from tests.support.toy_data import BALLS_SOURCE, OWN_STRATEGY, write_space

pytestmark = pytest.mark.slow


@require_hosts("postgres")
def test_short_soak():
    assert soak.run_soak(kill_count=len(soak.FAULTS), seed=0) == dict.fromkeys(soak.FAULTS, 1)


@require_hosts("postgres", "minio")
def test_a_new_head_takes_over_from_shared_servers(toy_settings, tmp_path):
    space = write_space(tmp_path / "s.yaml", toy_settings | {"epochs": 12}, trials=6, prune=False)
    log, old_store, new_store = EpochLog(tmp_path / "log"), tmp_path / "old", tmp_path / "new"
    old_launch, new_launch = (build_launch_command(space, s) for s in (old_store, new_store))
    old_store.mkdir()
    with hosts.Network() as network:
        network.env |= log.env
        network.start_postgres()
        mlflow, bucket = network.start_mlflow(), network.start_s3()

        def start_cluster(dashboard):
            address = network.start_head(dashboard=dashboard)
            for host in ("one", "two"):
                hidden = [old_store, toy_settings["encoder"]]
                network.start_worker(host, "--num-gpus=1", hidden=hidden)
            return address

        network.env["RAY_ADDRESS"] = start_cluster(dashboard=False)
        outputs = []
        for options, env, expected in (
            ((), {}, "all nodes share"),
            (("--cpus", 8), {}, "no node has"),
            ((), {"RAY_AUTH_TOKEN": "0" * 64}, "token"),
        ):
            outputs.append(
                network.run_command("head", *old_launch, *options, status=2, env=env).stderr
            )
            assert expected in outputs[-1]

        driver = network.start_process("head", *old_launch, "--checkpoints", bucket)
        driver.wait_until(lambda: {node for *_, node in log.entries} == {"one", "two"})
        outputs.append(network.run_command("one", *new_launch, status=1).stderr)
        assert "Another launcher" in outputs[-1]
        mlflow.kill_tree()
        log.wait_for_epochs(driver, 5)
        for process in (driver, *network.nodes.values()):
            process.kill_tree()
        outputs.append(driver.output)
        assert "2 at a time, each with 1 CPU and 0.25 GPU" in driver.output

        del network.env["RAY_ADDRESS"]
        start_cluster(dashboard=True)
        submit = hosts.build_ray_command("job", "submit", "--address=http://127.0.0.1:8265", "--")
        job = network.start_process("head", *submit, *new_launch, "--gpus", 1, "--trials", 8)
        outputs.append(job.wait_for_exit())
        assert all(text in outputs[-1] for text in ("1 GPU", "Winner", "MLflow logging failed"))
        network.start_mlflow()
        outputs.append(network.run_command("head", *new_launch, "--trials", 8).stderr)
        check = build_command("tests.support.invariants", new_store, "s", 8)
        trials = json.loads(network.run_command("head", *check).stdout)
        assert [state for _, state, *_ in trials] == ["complete"] * 8
        assert log.count_repeated_epochs() <= 2
        assert not any(hosts.PASSWORD in output for output in outputs)
        files = (
            path for store in (old_store, new_store) for path in store.rglob("*") if path.is_file()
        )
        for path in (*files, network.directory / "server.db"):
            assert hosts.PASSWORD.encode() not in path.read_bytes()


@require_hosts()
def test_a_gpu_node_encodes_and_uses_all_its_cores_with_one_device_for_each_block(
    toy_settings, tmp_path
):
    """A block has five runs, and the GPU four slots."""
    fixed, search = toy_settings | {"epochs": 25}, {"box_dim": [2, 3, 4, 5, 6]}
    space = write_space(tmp_path / "s.yaml", fixed, search, trials=10, factors=["box_dim"])
    log, device_log = EpochLog(tmp_path / "log"), tmp_path / "devices"
    with hosts.Network() as network:
        network.env |= log.env | {"PROTOBOX_CACHE": tmp_path / "cache"}
        network.env["TEST_DEVICE_LOG"] = device_log
        address = network.start_head()
        network.start_worker(
            "one", "--num-cpus=5", "--num-gpus=1", hidden=[toy_settings["encoder"]]
        )
        command = build_launch_command(space, tmp_path, "--address", address)
        env = write_clashing_modules(tmp_path)
        driver = network.start_process("head", *command, env=env, cwd=tmp_path)
        program = f"import ray; ray.init({address!r}); print(sorted(ray.available_resources()))"
        driver.wait_until(lambda: len({run for run, *_ in log.entries}) >= 5)
        available = network.run_command("head", sys.executable, "-c", program).stdout
        output = driver.wait_for_exit()
    assert "memory" in available and "'CPU'" not in available and "'GPU'" not in available
    assert "Encoding on a node with 1 CPU and 0.25 GPU" in output
    assert "5 at a time, each with 1 CPU, and 4 of them with 0.25 GPU" in output
    trials = open_repository(tmp_path, "s").list_trials()
    assert [trial.hardware.device for trial in trials] == ["cuda"] * 5 + ["cpu"] * 5
    gpu_seed, cpu_seed = trials[0].settings.seed, trials[5].settings.seed
    assert set(device_log.read_text().split()) == {f"{gpu_seed}:0", f"{cpu_seed}:"}


@require_hosts()
def test_component_files_reach_a_worker_that_cannot_read_them(toy_settings, tmp_path):
    project, cache = tmp_path / "project", tmp_path / "cache"
    for directory in (project, cache):
        directory.mkdir()
    (project / "balls.py").write_text(BALLS_SOURCE)
    shutil.copytree(OWN_STRATEGY, project, dirs_exist_ok=True)
    fixed = toy_settings | {"model": "balls.py:Balls", "extra_loss": "volume.py:VolumePenalty"}
    fixed |= {"strategy": "nearest.py:NearestNegatives"}
    space = write_space(project / "s.yaml", fixed, {"ball_temperature": [0.2, 1]}, prune=False)
    with hosts.Network() as network:
        network.env["PROTOBOX_CACHE"] = str(cache)
        address = network.start_head()
        network.start_worker("one", hidden=[project, cache])
        command = build_launch_command(space, tmp_path, "--address", address)
        assert "Study s: 2 complete" in network.run_command("head", *command).stdout


@require_hosts()
def test_a_gpu_that_pytorch_cannot_use_gets_no_trial(toy_settings, tmp_path):
    fixed, log = toy_settings | {"train_layers": 1, "epochs": 2}, EpochLog(tmp_path / "log")
    space = write_space(tmp_path / "s.yaml", fixed, trials=2)
    with hosts.Network() as network:
        network.env |= log.env
        command = build_launch_command(space, tmp_path, "--address", network.start_head())
        network.start_worker("one", "--num-cpus=2", "--num-gpus=2", has_working_gpu=False)
        refusal = network.run_command("head", *command, "--gpus", 1, status=2).stderr
        assert f"cannot use the GPU of {hosts.get_address('one')}" in refusal
        assert "each with 2 CPU and 0 GPU" in network.run_command("head", *command).stderr
        log.path.write_text("")
        network.start_worker("two", "--num-gpus=1")
        output = network.run_command("head", *command, "--trials", 5).stderr
    assert "1 at a time, each with 1 CPU and 1 GPU" in output
    assert {node for *_, node in log.entries} == {"two"}
    hardware = [trial.hardware for trial in open_repository(tmp_path, "s").list_trials()]
    assert hardware == [Hardware("cpu", 2)] * 2 + [Hardware("cuda", 1)] * 3


@require_hosts("strace")
def test_by_default_nothing_listens_or_connects_beyond_loopback(toy_settings, tmp_path):
    """The host has an external address and a route, so that a use of either would be traced."""
    space, trace = write_space(tmp_path / "s.yaml", toy_settings, trials=2), tmp_path / "trace"
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    strace = "strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-s", "0", "-A", "-o", trace
    with hosts.Network() as network:
        network.env = {}
        network.run_command("one", *strace, *build_launch_command(space, tmp_path))
        ui = network.start_process("one", *strace, *build_command("study.ui", "--store", tmp_path))
        url = ui.wait_until(lambda: re.search(r"http://\S+", ui.output))[0]
        program = f"import urllib.request as r; r.urlopen({url!r})"
        network.run_command("one", sys.executable, "-c", program)
    pattern = r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"'
    lines = [line for line in trace.read_text().splitlines() if re.search(pattern, line)]
    assert len(lines) > 20
    loopback = r'"(127\.0\.0\.1|::1|::ffff:127\.0\.0\.1)"'
    assert [line for line in lines if not re.search(loopback, line)] == []


COLLECT_DURING_SHUTDOWN = """
import gc, threading, time
from study.execution.cluster import connect_to_ray

def create_cycles():
    while refs:
        cycle = [refs.pop()]
        cycle.append(cycle)
        time.sleep(0.0002)

with connect_to_ray(None):
    import ray

    refs = [ray.put(0) for _ in range(5000)]
    gc.freeze()
    gc.set_threshold(5, 1, 1)
    threading.Thread(target=create_cycles).start()
print("survived")
"""


def test_garbage_collection_during_rays_shutdown_does_not_end_the_launcher():
    assert "survived" in run_command(sys.executable, "-c", COLLECT_DURING_SHUTDOWN).stdout
