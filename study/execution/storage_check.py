"""Checking that every node which can run a trial can read and write the checkpoint directory."""

import uuid

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from core.utils.archive import ArrayArchive
from core.utils.errors import InputError, RunError
from core.utils.files import StorageDirectory
from study.execution.resources import Resources, count_node_slots, list_alive_nodes

PROBE_NAME = "probe"


def check_shared_storage(directory: StorageDirectory, request: Resources) -> None:
    probe = ray.remote(num_cpus=0, max_retries=0)(_probe_directory)
    directory.write_archive(PROBE_NAME, ArrayArchive())
    results = {
        node["NodeManagerAddress"]: probe.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(directory.uri)
        for node in list_alive_nodes()
        if count_node_slots(request, node["Resources"])
    }
    try:
        for address, result in results.items():
            try:
                problem = ray.get(result)
            except ray.exceptions.RayTaskError as error:
                raise RunError(f"The node {address} cannot run trials: {error.cause}") from None
            except ray.exceptions.RayError:
                continue  # The node has just died.
            if problem:
                raise InputError(
                    f"The node {address} cannot use {directory.uri} for checkpoints: {problem}. "
                    "Give --checkpoints a path that all nodes share, or an s3:// URI."
                )
    finally:
        directory.delete_file(PROBE_NAME)


def _probe_directory(uri: str) -> str | None:
    """Runs on a node. Return why it cannot use the directory, or None if it can."""
    directory, own_name = StorageDirectory(uri), f"{PROBE_NAME}-{uuid.uuid4().hex}"
    try:
        if directory.read_archive(PROBE_NAME) is None:
            return "it does not see the files that this machine writes there"
        directory.write_archive(own_name, ArrayArchive())
        directory.delete_file(own_name)
    except OSError as error:
        return str(error)
    return None
