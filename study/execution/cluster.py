"""Starting a private Ray instance, or joining a cluster."""

import gc
import logging
import os
import re
import secrets
import site
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import core
from core.utils.cli import install_signal_handlers
from core.utils.errors import InputError, RunError, summarize_error
from core.utils.temporary import create_locked_directory

RAY_ENVIRONMENT_DEFAULTS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # Resuming uses Optuna's database, not Tune's state.
    "TUNE_MAX_PENDING_TRIALS_PG": "64",
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner at any verbosity.
    "RAY_DISABLE_IMPORT_WARNING": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
LOGGING_OPTIONS: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}


@contextmanager
def connect_to_ray(address: str | None) -> Iterator[None]:
    """Call it before Ray is imported. With no `address`, start a private instance."""
    if not address:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Listen on loopback only.
        os.environ.setdefault("RAY_prestart_worker_first_driver", "0")  # Tune starts the workers.
    for name, value in RAY_ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    import ray

    logging.getLogger("ray").setLevel(logging.CRITICAL)
    with create_locked_directory(_select_session_parent()) as session_directory:
        try:
            with ThreadPoolExecutor(1) as executor:  # ray.init mostly waits, so import meanwhile.
                executor.submit(import_module, "ray.tune")
                if address:
                    _join_cluster(address)
                else:
                    _start_private_instance(session_directory)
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


def _start_private_instance(temporary_home: Path) -> None:
    """Ray probes cloud metadata addresses unless HOME has this file, so substitute a HOME."""
    import joblib
    import ray

    (temporary_home / "ray_bootstrap_config.yaml").write_text("{}")
    real_home = str(Path.home())
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())  # For `pip install --user`.
    os.environ["HOME"] = str(temporary_home)
    try:
        ray.init(
            address="local",
            num_cpus=joblib.cpu_count(),  # Unlike Ray's count, it respects the CPU affinity.
            _temp_dir=str(temporary_home),
            object_spilling_directory=tempfile.mkdtemp(),
            include_dashboard=False,
            runtime_env={"env_vars": {"HOME": real_home}},
            **LOGGING_OPTIONS,
        )
    finally:
        os.environ["HOME"] = real_home


def _join_cluster(address: str) -> None:
    import ray

    # Paths rather than modules, because Ray cannot copy a module object inside a job.
    package_paths = [*core.__path__, str(Path(__file__).parents[1])]
    try:
        ray.init(address=address, runtime_env={"py_modules": package_paths}, **LOGGING_OPTIONS)
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"The cluster at {address} rejected this machine's token. Put the cluster's token in "
            "~/.ray/auth_token, or name its file in RAY_AUTH_TOKEN_PATH."
        ) from None
    except (ConnectionError, ValueError, RuntimeError) as error:
        reason = summarize_error(error)
        raise RunError(f"Cannot join the Ray cluster at {address}: {reason}") from None
