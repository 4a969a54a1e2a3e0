"""Test hosts in their own network namespaces, which can reach each other and nothing else."""

import os
import secrets
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from core.utils.cache import get_cache_directory
from tests.support.processes import ROOT, BackgroundProcess, build_command, run_command

HOSTS = ("services", "head", "one", "two")
PASSWORD = "s3cret-password"


def get_skip_reason(*programs):
    """Return why hosts that need these programs cannot be created here, or None."""
    if sys.platform != "linux" or os.geteuid():
        return "network namespaces need root on Linux"
    missing = [name for name in ("ip", *programs) if not find_program(name)]
    return f"not installed: {', '.join(missing)}" if missing else None


def require_hosts(*programs):
    reason = get_skip_reason(*programs)
    return pytest.mark.skipif(bool(reason), reason=str(reason))


def find_program(name):
    debian_paths = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return shutil.which(name) or (debian_paths and str(debian_paths[-1]))


def get_address(host):
    """Ray does not restart a head at an address that any process uses, in any namespace."""
    return f"10.213.{os.getpid() % 250}.{HOSTS.index(host) + 1}"


def build_ray_command(*arguments):
    return build_command("ray.scripts.scripts", *arguments)


class Network(ExitStack):
    def __init__(self):
        super().__init__()
        self.prefix = f"pb{secrets.token_hex(3)}"
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix=self.prefix)))
        self.directory.chmod(0o755)
        self.env = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": 0,
            # Detect a dead node within seconds.
            "RAY_health_check_initial_delay_ms": 1000,
            "RAY_health_check_period_ms": 500,
            "RAY_health_check_failure_threshold": 4,
        }
        self.nodes = {}

    def __enter__(self):
        for host in HOSTS:
            run_command("ip", "netns", "add", self.prefix + host)
            self.callback(run_command, "ip", "netns", "delete", self.prefix + host)
            self._run_ip(host, "link set lo up")
        self._run_ip("services", "link add eth0 type bridge")
        for host in HOSTS:
            if host != "services":
                peer = f"peer name eth0 netns {self.prefix}{host}"
                self._run_ip("services", f"link add {host} type veth {peer}")
                self._run_ip("services", f"link set {host} master eth0 up")
            self._run_ip(host, f"address add {get_address(host)}/24 dev eth0")
            self._run_ip(host, "link set eth0 up")
            if host != "services":  # Ray finds its address by the default route, a dead end here.
                self._run_ip(host, f"route add default via {get_address('services')}")
        return self

    def start_process(self, host, *command, env=None, cwd=None):
        process = BackgroundProcess(
            *self._wrap_command(host, command), env=self.env | (env or {}), cwd=cwd
        )
        return self.enter_context(process)

    def run_command(self, host, *command, status=0, env=None):
        return run_command(
            *self._wrap_command(host, command), status=status, env=self.env | (env or {})
        )

    def start_head(self, *options, dashboard=False):
        self._start_node(
            "head",
            "--head",
            "--port=6379",
            "--num-cpus=0",
            f"--include-dashboard={dashboard}",
            *options,
        )
        return f"{get_address('head')}:6379"

    def start_worker(self, host, *options, hidden=(), has_working_gpu=True):
        """It cannot see the checkout's code, the cache, or the directories in `hidden`."""
        directories = (ROOT / "core", ROOT / "study", get_cache_directory(), *hidden)
        mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(path))}; " for path in directories)
        wrapper = "sh", "-ec", f'{mounts} exec "$@"', "node"
        wrapper += ("env", "TEST_WORKING_GPU=1") * has_working_gpu
        address = f"--address={get_address('head')}:6379"
        self._start_node(host, address, "--num-cpus=1", *options, wrapper=wrapper)

    def start_postgres(self):
        data = self.directory / "postgres"
        data.mkdir()
        (data / "password").write_text(PASSWORD)
        shutil.chown(data, "nobody")
        as_nobody = "setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"
        options = "-U", "study", f"--pwfile={data}/password", "-A", "scram-sha-256", "-E", "UTF8"
        run_command(*as_nobody, find_program("initdb"), "-D", data / "db", "-N", *options, cwd=data)
        (data / "db" / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
        server = find_program("postgres"), "-D", data / "db", "-h", "*", "-k", data
        self._postgres_command = *as_nobody, *server
        self.restart_postgres()
        url = f"postgresql://study:{PASSWORD}@{get_address('services')}/postgres"
        self.env["OPTUNA_STORAGE"] = url

    def stop_postgres(self):
        self._postgres.popen.send_signal(signal.SIGQUIT)  # An immediate shutdown, as in a crash.
        self._postgres.popen.wait()

    def restart_postgres(self):
        server = self._postgres = self._start_service(5432, *self._postgres_command)
        server.wait_until(lambda: "ready to accept connections" in server.output)

    def start_mlflow(self):
        self.env["MLFLOW_TRACKING_URI"] = f"http://{get_address('services')}:5000"
        self.env["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        store = f"--backend-store-uri=sqlite:///{self.directory}/server.db"
        command = build_command("mlflow", "server", store, "--host=0.0.0.0", "--workers=1")
        return self._start_service(5000, *command)

    def start_s3(self):
        (self.directory / "s3" / "bucket").mkdir(parents=True)
        self.env |= {
            "AWS_ACCESS_KEY_ID": "study",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_ENDPOINT_URL": f"http://{get_address('services')}:9000",
            "AWS_EC2_METADATA_DISABLED": "true",
            "MINIO_ROOT_USER": "study",
            "MINIO_ROOT_PASSWORD": PASSWORD,
            "MINIO_UPDATE": "off",
        }
        self._start_service(9000, "minio", "server", "s3", "--address=:9000", "--certs-dir=certs")
        return "s3://bucket/checkpoints?region=us-east-1"

    def _run_ip(self, host, arguments):
        run_command("ip", "-n", self.prefix + host, *arguments.split())

    def _wrap_command(self, host, command):
        return "ip", "netns", "exec", self.prefix + host, *command

    def _start_service(self, port, *command):
        server = self.start_process("services", *command, cwd=self.directory)
        server.wait_until(
            lambda: self.run_command("services", "ss", "-Hltn", f"sport = {port}").stdout
        )
        return server

    def _start_node(self, host, *options, wrapper=()):
        address = f"--node-ip-address={get_address(host)}"
        command = build_ray_command(
            "start", "--block", address, "--object-store-memory=200000000", *options
        )
        env = {"TEST_NODE": host, "RAY_TMPDIR": self.directory, "PYTHONUNBUFFERED": 1}
        node = self.start_process(host, *wrapper, *command, env=env, cwd=self.directory)
        node.wait_until(lambda: "Ray runtime started" in node.output)
        self.nodes[host] = node
