"""Connecting to a private Ray instance or to a cluster, and the workers' environment."""

import gc
import logging
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import core
from core.utils.cli import install_signal_handlers
from core.utils.errors import InputError, RunError, summarize_error
from core.utils.temporary import create_locked_directory
from study.execution.private_instance import configure_private_instance, start_private_instance

RAY_ENVIRONMENT_DEFAULTS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # Resuming uses Optuna's database, not Tune's state.
    "TUNE_MAX_PENDING_TRIALS_PG": "64",
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner at any verbosity.
    "RAY_DISABLE_IMPORT_WARNING": "1",
}
WORKER_ENVIRONMENT = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1"}
"""It hides the node's GPUs from a worker that has none, whose optimiser would open a CUDA context.

Tune reuses an actor only for an equal request, so no trial with a GPU runs in such a worker.
"""
STUDY_PATH = Path(__file__).parents[1]


@contextmanager
def connect_to_ray(address: str | None) -> Iterator[None]:
    """Call it before Ray is imported. With no `address`, start a private instance."""
    if not address:
        configure_private_instance()
    for name, value in RAY_ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    import ray

    logging.getLogger("ray").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        try:
            with ThreadPoolExecutor(1) as executor:  # Starting mostly waits, so import meanwhile.
                executor.submit(import_module, "ray.tune")
                if address:
                    _join_cluster(address)
                else:
                    directory = stack.enter_context(
                        create_locked_directory(_select_session_parent())
                    )
                    _connect_driver(
                        stack.enter_context(start_private_instance(directory)),
                        {"env_vars": WORKER_ENVIRONMENT | {"HOME": str(Path.home())}},
                        import_paths=[str(STUDY_PATH.parent)],
                    )
            install_signal_handlers()  # ray.init replaced them.
            yield
        finally:
            gc.disable()  # Ray aborts if another thread frees an ObjectRef during shutdown.
            ray.shutdown()
            gc.enable()


def _select_session_parent() -> Path:
    """Ray's sockets are below it, and a socket's path has at most 107 bytes."""
    path = os.environ.get("RAY_TMPDIR", "")
    return Path(
        path if re.fullmatch(r"/[\w/.-]{0,18}", path, re.ASCII) and Path(path).is_dir() else "/tmp"
    )


def _join_cluster(address: str) -> None:
    import ray

    # Paths rather than modules, because Ray cannot copy a module object inside a job.
    runtime_env = {"py_modules": [*core.__path__, str(STUDY_PATH)], "env_vars": WORKER_ENVIRONMENT}
    try:
        _connect_driver(address, runtime_env, import_paths=[])
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"The cluster at {address} rejected this machine's token. Put the cluster's token in "
            "~/.ray/auth_token, or name its file in RAY_AUTH_TOKEN_PATH."
        ) from None
    except (ConnectionError, ValueError, RuntimeError) as error:
        reason = summarize_error(error)
        raise RunError(f"Cannot join the Ray cluster at {address}: {reason}") from None


def _connect_driver(address: str, runtime_env: dict[str, Any], import_paths: list[str]) -> None:
    """`import_paths` come first in a worker's `sys.path`.

    Ray would put the working directory there, where a user's `core` or `study` shadows ours.
    """
    import ray
    from ray.job_config import JobConfig

    class FixedPathJobConfig(JobConfig):
        def _serialize(self) -> bytes:
            self._py_driver_sys_path = import_paths
            return super()._serialize()

    ray.init(
        address=address,
        runtime_env=runtime_env,
        job_config=FixedPathJobConfig(),
        log_to_driver=False,
        logging_level=logging.CRITICAL,
    )
