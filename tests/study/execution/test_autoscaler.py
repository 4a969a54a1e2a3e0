"""Ray's real autoscalers, on its provider that starts nodes as local processes."""

import json

import pytest

from tests.support import hosts
from tests.support.epoch_log import EpochLog
from tests.support.processes import build_launch_command, filter_by_command_line
from tests.support.toy_data import write_space

pytestmark = [pytest.mark.slow, hosts.require_hosts()]


def write_autoscaling_config(path):
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

    def describe_node_type(cpu_count, max_workers):
        resources = {"CPU": cpu_count, "object_store_memory": 200_000_000}
        return {
            "resources": resources,
            "node_config": {},
            "min_workers": 0,
            "max_workers": max_workers,
        }

    provider = {
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "head_node_id": FAKE_HEAD_NODE_ID,
    }
    provider |= {
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    }
    commands = [
        "initialization",
        "setup",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    ]
    config = {f"{name}_commands": [] for name in commands} | {
        "cluster_name": "test",
        "provider": provider,
        "available_node_types": {
            "ray.head.default": describe_node_type(0, 0),
            "worker": describe_node_type(1, 2),
        },
        "head_node_type": "ray.head.default",
        "max_workers": 2,
        "upscaling_speed": 1,
        "idle_timeout_minutes": 0.25,
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
    }
    path.write_text(json.dumps(config))
    return FAKE_HEAD_NODE_ID


@pytest.mark.parametrize("version", [1, 2])
def test_a_study_scales_up_from_no_workers_and_down_again(toy_settings, tmp_path, version):
    space = write_space(tmp_path / "s.yaml", toy_settings | {"epochs": 40}, trials=4, prune=False)
    log, head_id = EpochLog(tmp_path / "log"), write_autoscaling_config(tmp_path / "config.yaml")
    with hosts.Network() as network:
        network.env |= log.env | {"AUTOSCALER_UPDATE_INTERVAL_S": 1, "RAY_FAKE_CLUSTER": 1}
        if version == 2:
            network.env["TEST_AUTOSCALING_DEFAULTS"] = tmp_path / "config.yaml"
            head_variables = "RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"
            network.env |= {"RAY_enable_autoscaler_v2": 1} | dict.fromkeys(head_variables, head_id)
        address = network.start_head(f"--autoscaling-config={tmp_path}/config.yaml")
        head = network.nodes["head"]

        def count_workers():
            return len(filter_by_command_line(head.get_process_tree(), "--raylet_socket_name")) - 1

        assert count_workers() == 0
        driver = network.start_process(
            "head", *build_launch_command(space, tmp_path, "--address", address)
        )
        driver.wait_until(lambda: count_workers() == 2)
        output = driver.wait_for_exit()
        head.wait_until(lambda: count_workers() == 0)
    assert "Waiting for a node with 1 CPU" in output and "Study s: 4 complete" in output


def test_a_manual_head_waits_for_its_first_worker(toy_settings, tmp_path):
    space = write_space(tmp_path / "s.yaml", toy_settings, trials=1)
    with hosts.Network() as network:
        command = build_launch_command(space, tmp_path, "--address", network.start_head())
        driver = network.start_process("head", *command)
        driver.wait_until(lambda: "Waiting for a node with 1 CPU" in driver.output)
        network.start_worker("one")
        output = driver.wait_for_exit()
    assert "Winner" in output and "autoscaler" not in output
