import os
from functools import partial

import pytest
from filelock import FileLock
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

import study  # noqa: F401  Importing it disables telemetry before a test imports Ray or MLflow.
from core.config.registry import FEATURE_GROUPS, GEOMETRIES
from core.config.settings import Settings
from core.data.build import load_dataset
from core.evaluation.registry import METRICS
from core.training.inputs import load_inputs
from core.utils.cache import get_cache_directory
from tests.support import toy_data
from tests.support.processes import run_module

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")
USER_CACHE_DIRECTORY = get_cache_directory()
# Set before PyTorch is imported: its busy-waiting threads would starve the parallel tests.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROTOBOX_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "OPTUNA_STORAGE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def user_cache(monkeypatch):
    """So that WordNet, SemCor and their vectors are downloaded and computed only once."""
    monkeypatch.setenv("PROTOBOX_CACHE", str(USER_CACHE_DIRECTORY))


@pytest.fixture
def wsdeval():
    return os.environ.get("WSDEVAL") or pytest.skip("set WSDEVAL to the framework's directory")


@pytest.fixture
def full_precision(monkeypatch):
    import torch

    monkeypatch.setattr("core.utils.hardware.get_compute_dtype", lambda device: torch.float32)


@pytest.fixture(scope="session")
def toy_settings(tmp_path_factory):
    """The kitchen example with a tiny random BERT."""
    return toy_data.create_toy_settings(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def corpus_with_documents(tmp_path_factory):
    return str(toy_data.write_corpus_with_documents(tmp_path_factory.mktemp("documents")))


@pytest.fixture(scope="session")
def prepare_run(toy_settings):
    def build_settings_and_inputs(**changes):
        settings = Settings(**toy_settings | changes)
        return settings, load_inputs(settings, load_dataset(settings))

    return build_settings_and_inputs


@pytest.fixture(scope="session")
def prepare_term_run(prepare_run):
    return partial(prepare_run, taxonomy=toy_data.INSTRUMENTS, train="terms")


@pytest.fixture(scope="session")
def export_run(tmp_path_factory):
    def train_and_export(run):
        from core.inference.model_directory import write_model_directory
        from core.training.trainer import Trainer

        directory = tmp_path_factory.mktemp("export") / "model"
        write_model_directory(directory, Trainer(*run).run_to_completion().model.to_archive())
        return directory

    return train_and_export


@pytest.fixture(scope="session")
def kitchen_model(prepare_run, export_run):
    return export_run(prepare_run(refit=True))


@pytest.fixture(scope="session")
def term_model(prepare_term_run, export_run):
    return export_run(prepare_term_run())


@pytest.fixture
def toy_components(monkeypatch):
    """Registers the toy plugin's components for one test."""
    from tests.support import toy_plugin

    for registry in (GEOMETRIES, FEATURE_GROUPS, METRICS):
        monkeypatch.setattr(registry, "_entries", dict(registry))
    toy_plugin.register_components()


def create_shared_store(tmp_path_factory, name, fixed, **sections):
    """Return a store with one finished study, shared by all workers. Copy it before changing it."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared_{name}"
    directory.mkdir(exist_ok=True)
    with FileLock(directory / "lock"):
        if not (directory / "done").exists():
            space = toy_data.write_space(directory / f"{name}.yaml", fixed, **sections)
            run_module("study.launch", "--space", space, "--parallel", 1, cwd=directory)
            (directory / "done").touch()
    return directory / "mlruns"


@pytest.fixture(scope="session")
def finished_store(tmp_path_factory, toy_settings):
    """Its study, `toy`, is a plain search."""
    fixed = toy_settings | {"epochs": 6}
    return create_shared_store(tmp_path_factory, "toy", fixed, trials=7, description="A toy.")


@pytest.fixture(scope="session")
def designed_store(tmp_path_factory, toy_settings):
    """Its study, `designed`, has every phase."""
    return create_shared_store(tmp_path_factory, "designed", toy_settings, **toy_data.DESIGN)
