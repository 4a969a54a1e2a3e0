import shlex
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support import hosts
from tests.support.processes import ROOT, run_module
from tests.support.toy_data import write_space

EXAMPLES = ROOT / "examples" / "cluster"
SLURM_COMMANDS = {
    "scontrol": f"echo {hosts.get_address('head')}",
    "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
}
"""Replacements that run every step on one host."""


def test_the_rayjob_requests_a_token_and_names_the_installed_ray():
    cluster = YAML(typ="safe").load(EXAMPLES / "rayjob.yaml")["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


@pytest.mark.slow
def test_the_rayjobs_pods_match_the_kubernetes_schema_and_its_command_is_valid(tmp_path):
    from kubernetes_validate import validate

    spec = YAML(typ="safe").load(EXAMPLES / "rayjob.yaml")["spec"]
    cluster = spec["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}
        validate(pod | group["template"], "1.34", strict=True)
    _, _, *arguments = shlex.split(spec["entrypoint"])
    assert "72 trials" in run_module(*arguments, "--store", tmp_path, "--dry-run").stdout


@pytest.mark.slow
@hosts.require_hosts()
def test_the_slurm_script_starts_ray_and_runs_a_study(toy_settings, tmp_path):
    for name, body in SLURM_COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    space = write_space(tmp_path / "s.yaml", toy_settings, trials=1)
    env = {"SLURM_JOB_NODELIST": "nodes", "SLURM_JOB_ID": 7, "SLURM_CPUS_PER_TASK": 1}
    env |= {"SLURM_JOB_NUM_NODES": 1, "HOME": tmp_path}
    env["PATH"] = f"{tmp_path}:{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin"
    # Like Slurm, a PID namespace ends the job's other processes when the script ends.
    job = "unshare", "--pid", "--fork", "--mount-proc", "bash", EXAMPLES / "study.sbatch"
    with hosts.Network() as network:
        network.env = {}
        driver = network.start_process("head", *job, "--space", space, env=env, cwd=tmp_path)
        assert "Winner" in driver.wait_for_exit()
