import shutil

import pytest

from core.config.settings import Settings
from core.utils.errors import InputError
from study.spaces.space_file import find_space_file, load_space
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.workflows.launch import LaunchRequest, describe_launch
from study.workflows.resume import find_resumable_study, get_stored_defaults
from tests.support.processes import run_module
from tests.support.toy_data import write_space


@pytest.fixture
def resume_study(tmp_path):
    """Stores a study that began with `--set epochs=5` when the default of `n_s` was 7."""
    store, path = Store(tmp_path / "store"), tmp_path / "s.yaml"
    path.write_text("search: {box_dim: [2, 4]}")
    store.create_if_missing()
    space = load_space(path, {"epochs": 5}, Settings(n_s=7).to_json())
    StudyRepository.create_study(store, "s", space, {})

    def load_and_check_space(**overrides):
        space = load_space(path, overrides, get_stored_defaults(store, "s", None))
        assert find_resumable_study(store, "s", space)
        return space

    return load_and_check_space


def test_a_changed_default_does_not_alter_a_stored_study(resume_study):
    assert resume_study(epochs=5).build_settings({}).n_s == 7 != Settings().n_s


def test_an_omitted_or_changed_setting_is_refused(resume_study):
    with pytest.raises(InputError, match="epochs: was 5; now 20"):
        resume_study()
    with pytest.raises(InputError, match="n_s: was 7; now 2"):
        resume_study(epochs=5, n_s=2)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({}, "Budget: 24 trials"), ({"epochs": 3}, "epochs: was 20; now 3")],
)
def test_a_bundled_study_from_before_factors_keeps_its_space(tmp_path, capsys, overrides, expected):
    store, path = Store(tmp_path), find_space_file("small_dims")
    store.create_if_missing()
    study = StudyRepository.create_study(store, "small_dims", load_space(path), {}).optuna_study
    new_keys = "factors", "replicate", "seed_count"
    stored = {key: value for key, value in study.user_attrs["space"].items() if key not in new_keys}
    study.set_user_attr("space", stored | {"trials": 24})
    try:
        output = describe_launch(LaunchRequest(source=path, store=store, overrides=overrides))
    except InputError as error:
        output = str(error)
    assert expected in output and "Design:" not in output
    assert ("resumes under its stored space" in capsys.readouterr().err) == (not overrides)


@pytest.mark.slow
def test_a_study_and_its_winner_keep_their_encoders_commit(toy_settings, tmp_path):
    repository = tmp_path / "hub" / "models--lab--model"
    (repository / "refs").mkdir(parents=True)

    def publish_commit(commit, **files):
        snapshot = shutil.copytree(toy_settings["encoder"], repository / "snapshots" / commit)
        for name, text in files.items():
            (snapshot / f"{name}.json").write_text(text)
        (repository / "refs" / "main").write_text(commit)

    space = write_space(tmp_path / "s.yaml", toy_settings | {"encoder": "lab/model"}, trials=1)
    options = {"cwd": tmp_path, "env": {"HF_HUB_CACHE": tmp_path / "hub", "HF_HUB_OFFLINE": 1}}
    publish_commit("a" * 40)
    run_module("study.launch", "--space", space, **options)
    publish_commit("b" * 40, added="{}")
    assert (
        "2 complete"
        in run_module("study.launch", "--space", space, "--trials", 2, **options).stdout
    )
    model_directory = next(tmp_path.glob("mlruns/artifacts/s/*/artifacts/winner/data/model"))
    run_module("core.predict", model_directory, "--text=An egg.", "--word=egg", **options)
    run_module("study.export", "s", "model", **options)
