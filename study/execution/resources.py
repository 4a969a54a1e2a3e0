"""A trial's resource request, and how many trials the cluster's nodes can run."""

import time
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group

from core.utils.console import stderr
from core.utils.errors import InputError
from study.execution.autoscaler import can_scale_up
from study.execution.gpu_check import GpuProbe
from study.execution.placement import Placement

FROZEN_TRIALS_PER_GPU = 4
POLL_INTERVAL_SECONDS, PROBE_TIMEOUT_SECONDS = 0.5, 120
Resources = dict[str, float]


def list_alive_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def count_node_slots(request: Resources, node: Resources) -> int:
    """Return how many trials with this request fit on the node."""
    return min(int(node.get(name, 0) / amount + 1e-6) for name, amount in request.items() if amount)


def format_resources(resources: Resources) -> str:
    return f"{resources['CPU']:g} CPU and {resources['GPU']:g} GPU"


class ClusterResources:
    """The nodes' resources, without the GPUs that PyTorch cannot use."""

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.can_scale_up = bool(placement.address) and can_scale_up()
        self._gpu_probe = GpuProbe()

    def list_nodes(self, probe_timeout_seconds: float = 0) -> list[Resources]:
        """A GPU counts as usable until its probe has failed."""
        nodes = list_alive_nodes()
        if self.placement.gpus != 0:
            self._gpu_probe.probe_nodes(nodes, probe_timeout_seconds)
        unusable = self._gpu_probe.unusable_node_ids
        return [n["Resources"] | ({"GPU": 0} if n["NodeID"] in unusable else {}) for n in nodes]

    def count_slots(self, request: Resources) -> int:
        return sum(count_node_slots(request, node) for node in self.list_nodes())

    def get_label_selector(self, request: Resources) -> dict[str, str]:
        """Return the label selector that excludes nodes with unusable GPUs, if it needs a GPU."""
        node_ids = ",".join(sorted(self._gpu_probe.unusable_node_ids))
        return {"ray.io/node-id": f"!in({node_ids})"} if node_ids and request["GPU"] else {}

    def plan_requests(self, is_fine_tuning: bool) -> list[Resources]:
        """Return the requests in order of preference. The last has the most slots.

        A frozen-encoder trial takes one core, and a share of a GPU while one is free. Others take a
        GPU, or a node.
        """
        cpus, gpus = self.placement.cpus, self.placement.gpus
        self._wait_for_node({"CPU": cpus or 1, "GPU": gpus or 0})
        nodes = [
            node
            for node in self.list_nodes(PROBE_TIMEOUT_SECONDS)
            if node.get("CPU", 0) >= (cpus or 1)
        ]
        if gpus is None:
            has_gpu = any(node.get("GPU") for node in nodes)
            gpus = has_gpu * (1.0 if is_fine_tuning else 1 / FROZEN_TRIALS_PER_GPU)
        node_cpus = min((int(node["CPU"]) for node in nodes), default=1)
        request = {"CPU": cpus or (node_cpus if is_fine_tuning and not gpus else 1), "GPU": gpus}
        if self.can_scale_up and is_fine_tuning and not gpus and self.placement.gpus is None:
            stderr.print("No node has a GPU yet. Add --gpus 1 to have the autoscaler start one.")
        can_omit_gpu = gpus and self.placement.gpus is None and not is_fine_tuning
        return [request, request | {"GPU": 0}] if can_omit_gpu else [request]

    def format_requests(self, requests: list[Resources]) -> str:
        concurrency = self.placement.limit_concurrency(self.count_slots(requests[-1]))
        text, first = f"{concurrency} at a time, each with ", requests[0]
        if (count := self.count_slots(first)) >= concurrency:
            text += format_resources(first)
        else:
            text += f"{first['CPU']:g} CPU, and {count} of them with {first['GPU']:g} GPU"
        return text + "; more if the autoscaler adds nodes" * self.can_scale_up

    def _wait_for_node(self, request: Resources) -> None:
        """A pending placement group is the demand that makes an autoscaler start the node."""
        if self._has_node(request):
            return
        hint = ". Interrupt this if the cluster has no such node type." * self.can_scale_up
        stderr.print(f"Waiting for a node with {format_resources(request)}{hint}")
        group = placement_group([{name: amount for name, amount in request.items() if amount}])
        try:
            while not self._has_node(request):
                time.sleep(POLL_INTERVAL_SECONDS)
        finally:
            remove_placement_group(group)

    def _has_node(self, request: Resources) -> bool:
        """Raise InputError if no node meets `request`, and none can be expected to join."""
        listed_nodes = [node["Resources"] for node in list_alive_nodes()]
        nodes = self.list_nodes(PROBE_TIMEOUT_SECONDS)
        if any(count_node_slots(request, node) for node in nodes):
            return True
        if request["GPU"] and any(count_node_slots(request, node) for node in listed_nodes):
            raise InputError(
                f"--gpus {request['GPU']:g}: PyTorch cannot use the nodes' GPUs. Install a build "
                "that matches their driver, or omit --gpus."
            )
        if not self.can_scale_up and any(node.get("CPU") for node in nodes):
            largest = {name: max(node.get(name, 0) for node in nodes) for name in request}
            raise InputError(
                f"A trial requests {format_resources(request)}, but no node has more than "
                f"{format_resources(largest)}. Lower --cpus or --gpus, or add a node."
            )
        return False
