"""A geometry, a feature group and a metric from outside the package work in every command."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from core.config.registry import GEOMETRIES, SettingsModel
from core.config.settings import Settings
from core.inference.model_directory import write_model_directory
from core.inference.network import create_geometry
from core.predictor import Predictor
from core.training.trainer import Trainer
from core.utils.errors import InputError, RunError
from core.utils.registry import PLUGIN_GROUP
from study.analysis.status_views import format_study_list
from study.storage.repository import StudyRepository
from tests.support import toy_plugin
from tests.support.invariants import list_mlflow_runs
from tests.support.processes import ROOT, get_status, run_module
from tests.support.simulation import simulate_study
from tests.support.toy_data import write_space

MISS_RATE = "dev/hypernym/miss_rate"


@pytest.fixture
def plugin_env(tmp_path):
    """The environment of a process in which the plugin is installed, as pip would leave it."""
    site, info = tmp_path / "site", tmp_path / "site" / "toy_plugin-1.dist-info"
    info.mkdir(parents=True)
    shutil.copy(toy_plugin.__file__, site)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-plugin\nVersion: 1\n")
    entry_points = f"[{PLUGIN_GROUP}]\ntoy = toy_plugin:register_components\n"
    (info / "entry_points.txt").write_text(entry_points)
    return {"PYTHONPATH": os.pathsep.join(map(str, [site, ROOT]))}


@pytest.mark.slow
def test_a_study_searches_reports_and_exports_a_plugins_components(
    toy_settings, plugin_env, tmp_path
):
    search = {"ball_temperature": [0.2, 1], "concentration": [True, False]}
    fixed = toy_settings | {"model": "balls", "box_dim": 2}
    space = write_space(tmp_path / "s.yaml", fixed, search, objective=MISS_RATE, prune=False)
    options = {"env": plugin_env, "cwd": tmp_path}
    assert "miss rate" in run_module("study.launch", "--space", space, **options).stdout
    status = get_status("s", "mlruns", **options)
    trials, best = status["trials"], status["best"]
    assert [trial["state"] for trial in trials] == ["complete"] * 4
    assert len({trial["metrics"]["train/loss"] for trial in trials}) > 1
    assert best["metrics"][MISS_RATE] == min(trial["metrics"][MISS_RATE] for trial in trials)
    assert "test/hypernym/gain/miss_rate" in best["metrics"]
    assert "gumbel_beta" not in best["params"] and "dev/hierarchy/score" in best["metrics"]
    runs = list_mlflow_runs(tmp_path / "mlruns", "s")
    assert sum("best/hypernym/miss_rate" in run.data.metrics for run in runs) == 4 + 2
    assert "Regions under" in (tmp_path / "mlruns/reports/s.html").read_text(encoding="utf-8")

    run_module("study.export", "s", "model", **options)
    query = "model", "--json", "--text", "Peel the apples.", "--word", "apple"
    assert json.loads(run_module("core.predict", *query, **options).stdout)["sense"] == "apple"
    assert "plugin" in run_module("study.status", "s", cwd=tmp_path, status=2).stderr


def test_a_feature_groups_state_and_weights_are_exported(toy_components, prepare_run, tmp_path):
    result = Trainer(*prepare_run()).run_to_completion()
    write_model_directory(tmp_path / "model", result.model.to_archive())
    model = Predictor(tmp_path / "model").model
    assert model.get_calibration().blend.hypernym["concentration"] != 0
    assert model.extractor.states["concentration"]["concentrations"].any()


@pytest.mark.slow
def test_installing_a_plugin_does_not_change_a_stored_study(finished_store, plugin_env):
    status = get_status("toy", finished_store, env=plugin_env)
    assert {trial["params"]["concentration"] for trial in status["trials"]} == {False}
    options = "--space", finished_store.parent / "toy.yaml", "--store", finished_store, "--dry-run"
    plan = run_module("study.launch", *options, env=plugin_env).stdout
    assert "(resumes)" in plan and "concentration: false" in plan


@pytest.mark.parametrize("is_enabled", [False, True])
def test_a_model_needs_a_plugin_only_if_it_uses_it(
    toy_components, monkeypatch, prepare_run, tmp_path, is_enabled
):
    result = Trainer(*prepare_run(concentration=is_enabled)).run_to_completion()
    write_model_directory(tmp_path / "model", result.model.to_archive())
    monkeypatch.undo()  # Unregisters the components.
    if is_enabled:
        with pytest.raises(InputError, match=r"concentration.*plugin"):
            Predictor(tmp_path / "model")
    else:
        assert Predictor(tmp_path / "model").predict("An apple.", "apple").sense == "apple"


@pytest.mark.parametrize("is_enabled", [False, True])
def test_a_study_needs_a_plugin_only_if_it_uses_it(
    toy_components, monkeypatch, tmp_path, is_enabled
):
    fixed = {"concentration": is_enabled}
    store = simulate_study(tmp_path, {"n_s": [1, 2]}, lambda params: (0.5, 0), fixed).store
    monkeypatch.undo()
    listing = format_study_list([StudyRepository(store, "s")])
    assert ("concentration: no such setting" if is_enabled else "2 complete") in listing


def test_a_plugin_that_fails_to_load_is_named(plugin_env, tmp_path):
    (tmp_path / "site" / "toy_plugin.py").write_text("raise ValueError('a bug')")
    message = run_module("core.prepare", env=plugin_env, status=1).stderr
    assert "toy_plugin:register_components" in message and "Traceback" not in message


def test_conflicting_declarations_are_refused(toy_components):
    class ConflictingSettings(SettingsModel):
        gumbel_beta: float = 1.0

    with pytest.raises(ValueError, match="already registered"):
        GEOMETRIES.register(replace(GEOMETRIES["balls"], name="protobox"))
    GEOMETRIES.register(
        replace(GEOMETRIES["protobox"], name="no_containment", has_containment=False)
    )
    with pytest.raises(TypeError, match="has_containment"):
        create_geometry(Settings(model="no_containment"))
    GEOMETRIES.register(replace(GEOMETRIES["balls"], name="other", settings=ConflictingSettings))
    with pytest.raises(RunError, match="gumbel_beta, which already exists"):
        Settings()
