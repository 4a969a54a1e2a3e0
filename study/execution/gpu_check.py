"""Finding the nodes whose GPU Ray lists but PyTorch cannot use."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from core.utils.console import stderr
from core.utils.errors import summarize_error


def _probe_gpu() -> str | None:
    from core.utils import hardware

    return hardware.find_gpu_problem()


class GpuProbe:
    """It reserves no GPU, so it does not wait for another study's trials."""

    def __init__(self) -> None:
        self.unusable_node_ids: set[str] = set()
        self._probed_node_ids: set[str] = set()
        self._nodes_by_result: dict[Any, dict[str, Any]] = {}

    def probe_nodes(self, nodes: list[dict[str, Any]], timeout_seconds: float) -> None:
        """Probe each new GPU node once. A result that takes longer is read by a later call."""
        for node in nodes:
            if node["Resources"].get("GPU") and node["NodeID"] not in self._probed_node_ids:
                self._probed_node_ids.add(node["NodeID"])
                self._nodes_by_result[_start_probe(node["NodeID"])] = node
        if not (pending := list(self._nodes_by_result)):
            return
        for result in ray.wait(pending, num_returns=len(pending), timeout=timeout_seconds)[0]:
            node = self._nodes_by_result.pop(result)
            try:
                problem = ray.get(result)
            except ray.exceptions.RayError as error:
                problem = summarize_error(getattr(error, "cause", error))
            if problem:
                self.unusable_node_ids.add(node["NodeID"])
                stderr.print(
                    f"PyTorch cannot use the GPU of {node['NodeManagerAddress']} ({problem}), so "
                    "no GPU trial is scheduled there."
                )


def _start_probe(node_id: str) -> Any:
    task = ray.remote(
        num_cpus=0,
        max_calls=1,  # Its process then exits, which frees its CUDA context.
        max_retries=0,
        scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        runtime_env={"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}},
    )(_probe_gpu)
    return task.remote()
