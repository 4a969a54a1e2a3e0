"""The Ray instance of a launch without an address.

`ray.init` lets Ray's two Python agents choose their ports, and the raylet then aborts unless they
report them within a fixed 15 s, which a busy machine exceeds. If it knows the ports in advance, it
does not wait. Only Ray's private `Node` accepts them.
"""

import os
import secrets
import shutil
import site
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from core.utils.errors import RunError, summarize_error

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS, POLL_INTERVAL_SECONDS = 600, 0.05
ENVIRONMENT_DEFAULTS = {
    "RAY_prestart_worker_first_driver": 0,  # Tune starts the workers.
    "RAY_gcs_server_port_wait_time_s": START_TIMEOUT_SECONDS,
    "RAY_agent_register_timeout_ms": START_TIMEOUT_SECONDS * 1000,
    "RAY_worker_register_timeout_seconds": START_TIMEOUT_SECONDS,
    "RAY_health_check_timeout_ms": START_TIMEOUT_SECONDS * 1000,
}
AGENT_PORT_NAMES = "metrics_agent_port", "runtime_env_agent_port"
PORT_NAMES = *AGENT_PORT_NAMES, "metrics_export_port", "dashboard_agent_listen_port"


def configure_private_instance() -> None:
    """Call it before Ray is imported."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Listen on loopback only.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())  # For `pip install --user`.
    for name, value in ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, str(value))


@contextmanager
def start_private_instance(session_directory: Path) -> Iterator[str]:
    """Yield its address. If it cannot start, its logs are copied beside `session_directory`."""
    with ExitStack() as stack:
        try:
            ports = {name: stack.enter_context(_reserve_port()) for name in PORT_NAMES}
            node = _start_node(session_directory, ports)
            stack.callback(node.kill_all_processes, check_alive=False, allow_graceful=True)
            _wait_for_agents(node, [ports[name] for name in AGENT_PORT_NAMES])
        except Exception as error:  # Ray raises plain `Exception` for its timeouts.
            message = f"Ray could not start: {summarize_error(error).rstrip('.')}."
            if (logs := session_directory / "session_latest" / "logs").is_dir():
                copy = tempfile.mkdtemp(prefix="ray-logs-", dir=session_directory.parent)
                shutil.copytree(logs, Path(copy, "logs"))
                message += f" Its logs are in {copy}/logs"
            raise RunError(message) from None
        yield node.address


@contextmanager
def _reserve_port() -> Iterator[int]:
    """The kernel assigns the port to no other socket, but a server that names it can bind it."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        yield reservation.getsockname()[1]


def _start_node(temporary_home: Path, ports: dict[str, int]) -> Any:
    """Ray probes cloud metadata addresses unless HOME has this file, so substitute a HOME."""
    import joblib
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._raylet import persist_port  # type: ignore[attr-defined]

    class PrivateNode(Node):
        def start_ray_processes(self) -> None:
            """The raylet's command line omits this port, so write the file that it waits for."""
            name = "dashboard_agent_listen_port"
            persist_port(self.get_session_dir_path(), self.node_id, name, ports[name])
            super().start_ray_processes()

    (temporary_home / "ray_bootstrap_config.yaml").write_text("{}")
    parameters = RayParams(
        num_cpus=joblib.cpu_count(),  # Unlike Ray's count, it respects the CPU affinity.
        temp_dir=str(temporary_home),
        object_spilling_directory=tempfile.mkdtemp(),
        include_dashboard=False,
        **ports,
    )
    real_home, os.environ["HOME"] = str(Path.home()), str(temporary_home)
    try:
        return PrivateNode(parameters, head=True, shutdown_at_exit=False, ray_init_cluster=True)
    finally:
        os.environ["HOME"] = real_home


def _wait_for_agents(node: Any, ports: list[int]) -> None:
    """The raylet exits when an agent does, and that would abort a driver that had connected."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not all(map(_is_listening, ports)):
        if "raylet" in dict(node.dead_processes()):
            raise RunError("its raylet exited")
        if time.monotonic() > deadline:
            raise RunError(f"its agents did not listen within {START_TIMEOUT_SECONDS} s")
        time.sleep(POLL_INTERVAL_SECONDS)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
