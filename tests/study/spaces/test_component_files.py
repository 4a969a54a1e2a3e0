"""Spaces and stored studies with a user's geometry, strategy or loss term."""

import shutil
from dataclasses import replace

import pytest

from core.config import component_loader
from core.config.parsing import parse_settings
from core.evaluation.registry import AVERAGE_PRECISION, HIERARCHY_SCORE
from core.utils.errors import InputError
from study import load_study
from study.spaces.space_file import load_space
from study.spaces.space_writer import format_space_files
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.workflows.launch import LaunchRequest, describe_launch
from study.workflows.resume import copy_compatible_trials
from tests.support.simulation import open_simulated_study, simulate_study
from tests.support.toy_data import BALLS_SOURCE, NEAREST, OWN_STRATEGY

MODEL = "balls.py:Balls"
SEARCH = {"ball_temperature": [0.2, 1]}


@pytest.fixture(autouse=True)
def geometry_path(tmp_path):
    (tmp_path / "balls.py").write_text(BALLS_SOURCE)
    return tmp_path / "balls.py"


@pytest.fixture
def describe_space(tmp_path):
    def write_and_describe(text, **overrides):
        (tmp_path / "s.yaml").write_text(text)
        store = Store(tmp_path / "store")
        return describe_launch(
            LaunchRequest(source=tmp_path / "s.yaml", store=store, overrides=overrides)
        )

    return write_and_describe


def test_a_space_searches_each_geometrys_own_settings(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "search:\n  Model: [Cones, ./balls.py:Balls]\n  cone_aperture: [0.1, 0.2]\n"
        "  ball_temperature: {values: [1, 2], when: {model: balls.py:Balls}}"
    )
    space = load_space(tmp_path / "s.yaml")
    assert space.objective == [AVERAGE_PRECISION] and space.fixed["max_false_containment"] == 1
    assert space.grid == [
        *({"model": "cones", "cone_aperture": value} for value in (0.1, 0.2)),
        *({"model": MODEL, "ball_temperature": value} for value in (1.0, 2.0)),
    ]
    (copy := tmp_path / "copy").mkdir()
    for name, text in format_space_files(space).items():
        (copy / name).write_text(text)
    assert load_space(copy / "space.yaml").list_changes(space) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search: {ball_temperature: {low: 0, high: 1}}", "should be greater than 0"),
        ("search: {ball_temperatur: [1, 2]}", "Did you mean ball_temperature"),
        ("search: {ball_temperature: [1, 1e-60]}", "fails check_.*not a finite"),
        ("search: {gumbel_beta: [1, 2]}", "gumbel_beta: has no effect"),
    ],
)
def test_the_dry_run_checks_its_settings(describe_space, text, message):
    with pytest.raises(InputError, match=message):
        describe_space(f"fixed:\n  model: {MODEL}\n{text}")


def test_set_can_select_a_geometry_with_its_settings_or_replace_it(describe_space, geometry_path):
    plan = describe_space("trials: 1", ball_temperature=3, model=f"{geometry_path}:Balls")
    assert "ball_temperature: 3" in plan and f"model: {MODEL}" in plan
    text = f"fixed:\n  model: {MODEL}\nsearch: {{ball_temperature: [1, 2]}}"
    assert "ball_temperature" not in describe_space(text, model="cones")
    assert not load_space(geometry_path.with_name("s.yaml"), {"model": "cones"}).user_files
    (other := geometry_path.with_name("v2") / "balls.py").parent.mkdir()
    other.write_text(BALLS_SOURCE.replace("Field(0.5", "Field(0.7"))
    assert "ball_temperature: 1, 2" in describe_space(text, model=f"{other}:Balls")


@pytest.mark.parametrize(("model", "expected"), [("gaussians", 0.1), ("cones", 0.05)])
def test_the_default_limit_is_the_geometrys_own(model, expected):
    assert parse_settings([f"model={model}"])[0].max_false_containment == expected
    assert load_space({}, {"model": model}).fixed["max_false_containment"] == expected
    space = load_space({"fixed": {"max_false_containment": 0.2}}, {"model": model})
    assert space.fixed["max_false_containment"] == 0.2


def test_the_score_cannot_rank_geometries(describe_space):
    with pytest.raises(InputError, match="differs between the values of `model`"):
        describe_space(f"objective: {HIERARCHY_SCORE}\nsearch: {{model: [cones, protobox]}}")


def test_a_study_may_move_but_its_file_may_not_change(tmp_path, tmp_path_factory):
    simulate_study(tmp_path, SEARCH, lambda params: (0.5, 0), {"model": MODEL})
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("moved") / "project")
    source = open_simulated_study(moved, SEARCH, {"model": MODEL})

    def count_reused_trials(name):
        repository = open_simulated_study(moved, SEARCH, {"model": MODEL}, name)
        copy_compatible_trials(repository, source)
        return len(repository.list_trials())

    assert count_reused_trials("same") == 2
    (moved / "balls.py").write_text(BALLS_SOURCE.replace("1e-6", "1e-5"))
    assert count_reused_trials("edited") == 0
    with pytest.raises(InputError, match=r"the content of balls\.py: was"):
        open_simulated_study(moved, SEARCH, {"model": MODEL})


def test_another_users_study_is_read_without_executing_its_file(
    tmp_path, geometry_path, monkeypatch
):
    marker = tmp_path / "executed"
    geometry_path.write_text(f"{BALLS_SOURCE}open({str(marker)!r}, 'w').close()\n")
    store = simulate_study(tmp_path, SEARCH, lambda p: (0.5, 0), {"model": MODEL}).store
    geometry_path.unlink()
    monkeypatch.setattr(component_loader, "_trusted_sources", set())
    file = StudyRepository(store, "s").space.component_files["model"][MODEL]
    assert component_loader.load_component_class(file).__name__ == "Balls"

    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path / "another cache"))
    component_loader._execute_source.cache_clear()
    marker.unlink()
    result = load_study("s", store.path)
    assert sorted(result.trials.ball_temperature) == [0.2, 1]
    with pytest.raises(InputError, match="--trust-code"):
        result.load_best_model()
    assert not marker.exists()
    load_study("s", store.path, trust_code=True)
    assert component_loader.load_component_class(file).__name__ == "Balls"


@pytest.mark.parametrize(
    ("method", "is_comparable"),
    [
        ("compute_loss(self, *a): return 2 * super().compute_loss(*a)", True),
        ("to_embeddings(self, x): return 2 * super().to_embeddings(x)", False),
        (
            "compute_log_containment(self, x, y): return super().compute_log_containment(y, x)",
            False,
        ),
    ],
)
def test_the_score_compares_a_subclass_that_changes_only_the_loss(tmp_path, method, is_comparable):
    source = "from core.geometry.gaussians import GaussianGeometry\nclass Own(GaussianGeometry):\n"
    (tmp_path / "own.py").write_text(f"{source}    def get_weight(self): ...\n    def {method}\n")

    def evaluate_params(params):
        return 0.5 + (params["model"] == "gaussians") * (0.2 + params.get("seed", 0) % 7 / 100), 0

    search = {"model": ["gaussians", "own.py:Own"]}
    options = {"factors": ["model"], "trials": 8, "objective": HIERARCHY_SCORE}
    if not is_comparable:
        with pytest.raises(InputError, match="differs between the values of `model`"):
            simulate_study(tmp_path, search, evaluate_params, **options)
        return
    repository = simulate_study(tmp_path, search, evaluate_params, **options)
    effects = load_study("s", repository.store.path).effects
    assert [*effects.query("metric == @HIERARCHY_SCORE").outcome] == ["best", "worse"]
    assert repository.space.fixed["max_false_containment"] == 0.1


def test_strategies_and_terms_are_levels_with_their_own_settings(tmp_path):
    shutil.copytree(OWN_STRATEGY, tmp_path / "ideas")
    nearest, volume = "nearest.py:NearestNegatives", "volume.py:VolumePenalty"
    search = {"strategy": ["S_n", f"ideas/{nearest}"], "extra_loss": ["None", f"ideas/{volume}"]}
    search |= {"cosine_noise": [0, 1]}
    repository = simulate_study(
        tmp_path, search, lambda _: (0.5, 0), {"volume_weight": 2}, trials=9
    )
    runs = [trial.settings.to_applicable_json() for trial in repository.list_trials()]
    names = "strategy", "cosine_noise", "extra_loss", "volume_weight"
    assert {tuple(map(run.get, names)) for run in runs} == {
        (*strategy, *term)
        for strategy in (("neighbors", None), (nearest, 0), (nearest, 1))
        for term in ((None, None), (volume, 2))
    }
    (copy := tmp_path / "copy").mkdir()
    for name, text in format_space_files(repository.space).items():
        (copy / name).write_text(text)
    assert load_space(copy / "space.yaml").list_changes(repository.space) == []
    space = load_space(tmp_path / "s.yaml", {"strategy": "random"})
    assert [file.name for file in space.user_files] == [
        volume
    ] and "cosine_noise" not in space.search
    (tmp_path / "ideas/nearest.py").write_text((copy / "nearest.py").read_text() + "x = 1")
    with pytest.raises(InputError, match=r"the content of nearest\.py: was"):
        open_simulated_study(tmp_path, search, {"volume_weight": 2})


def test_a_stored_space_cannot_pass_a_file_that_its_launcher_does_not_check():
    values = parse_settings([f"strategy={NEAREST}"])[0].to_json()
    space = replace(load_space({}), fixed=values)
    assert not space.user_files
    with pytest.raises(InputError):
        space.build_settings({})
