"""Whether an autoscaler may add nodes to the cluster.

Ray publishes neither that nor the node types. But a head that was started manually runs Ray's
monitor with no autoscaling configuration, so any other cluster is assumed to scale up.
"""

import psutil
import ray

HEAD_RESOURCE = "node:__internal_head__"


def can_scale_up() -> bool:
    task = ray.remote(num_cpus=0, resources={HEAD_RESOURCE: 0.001})(_has_read_only_monitor)
    try:
        return not ray.get(task.remote())
    except ray.exceptions.RayError:  # The head may lack this package's requirements.
        return True


def _has_read_only_monitor() -> bool:
    """Runs on the head."""
    address_option = f"--gcs-address={ray.get_runtime_context().gcs_address}"
    return any(
        address_option in command
        and any(part.endswith("/monitor.py") for part in command)
        and not any(part.startswith("--autoscaling-config") for part in command)
        for process in psutil.process_iter(["cmdline"])
        for command in [process.info["cmdline"] or []]
    )
