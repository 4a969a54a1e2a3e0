import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from core.utils.errors import InputError, RunError
from study.storage.store import Store
from study.tracking.client import get_tracking_uri, open_client
from study.tracking.runs import RunWriter
from tests.support.invariants import check_invariants, list_mlflow_runs, open_repository
from tests.support.processes import run_command, run_module

DOWNGRADE = """
import sys, mlflow.store.db.utils as utils
from alembic import command
command.downgrade(utils._get_alembic_config(sys.argv[1]), sys.argv[2])
"""
LOAD_WINNER = """
import sys, mlflow
run = mlflow.search_runs(experiment_names=["toy"], filter_string="tags.winner_uri LIKE '%'").iloc[0]
(logged,) = mlflow.search_logged_models([run.experiment_id], output_format="list")
for uri in (run["tags.winner_uri"], f"runs:/{run.run_id}/winner", logged.model_uri):
    print(mlflow.pyfunc.load_model(uri).predict({"text": "An apple.", "word": "apple"}).sense[0])
"""


@pytest.fixture
def store(finished_store, tmp_path):
    return Store(shutil.copytree(finished_store, tmp_path / "copy"))


@pytest.mark.slow
@pytest.mark.parametrize("step_count", [1, 3])
def test_an_older_database_is_migrated(store, step_count):
    run_command(sys.executable, "-c", DOWNGRADE, get_tracking_uri(store), -step_count)
    check_invariants(store.path, "toy", 7)
    assert not list(store.path.glob("*.partial*"))


def test_a_newer_database_is_refused_and_unchanged(store):
    with closing(sqlite3.connect(store.path / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'future'")
    content = (store.path / "mlflow.db").read_bytes()
    with pytest.raises(RunError, match="A newer MLflow wrote"):
        open_client(store)
    assert (store.path / "mlflow.db").read_bytes() == content


@pytest.mark.slow
def test_the_winner_loads_from_a_moved_store_with_no_server(store, finished_store):
    (run,) = (r for r in list_mlflow_runs(store.path, "toy") if "winner_uri" in r.data.tags)
    uri = run.data.tags["winner_uri"]
    assert uri.endswith(str(finished_store))
    open_client(store).set_tag(run.info.run_id, "winner_uri", uri + "-that-was-moved")
    env = {"MLFLOW_TRACKING_URI": get_tracking_uri(store)}
    assert run_command(sys.executable, "-c", LOAD_WINNER, env=env).stdout.split() == ["apple"] * 3


@pytest.mark.slow
def test_gc_purges_a_parent_run_and_its_trials_are_reparented(store):
    repository, uri = open_repository(store.path, "toy"), get_tracking_uri(store)
    parent_id = RunWriter(repository).parent_run_id
    open_client(store).delete_run(parent_id)
    run_module("mlflow", "gc", "--backend-store-uri", uri, "--tracking-uri", uri)
    assert not list((store.path / "artifacts" / "toy" / parent_id).rglob("*.html"))
    new_id = RunWriter(repository).parent_run_id
    runs = [run for run in list_mlflow_runs(store.path, "toy") if "trial" in run.data.tags]
    assert new_id != parent_id and [r.data.tags["mlflow.parentRunId"] for r in runs] == [new_id] * 7


def test_databricks_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks://profile")
    with pytest.raises(InputError, match="Databricks is not supported"):
        get_tracking_uri(Store(tmp_path))
