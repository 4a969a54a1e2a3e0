"""The kitchen's train has 26 senses with examples, at most 8 each, and 4 ancestors typically."""

from dataclasses import replace

import pytest

from core.utils.errors import InputError
from study.spaces.space_file import load_space
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.workflows.launch import LaunchRequest, describe_launch, launch_study
from tests.support.toy_data import BALLS_SOURCE, NEAREST

METRICWSD = {"model": "metricwsd"}


@pytest.fixture
def create_request(toy_settings, tmp_path):
    def build_request(search, fixed=None, factors=None):
        values = {k: v for k, v in (toy_settings | (fixed or {})).items() if k not in search}
        source = {"fixed": values, "search": search, "factors": factors or [next(iter(search))]}
        source |= {"objective": "dev/hypernym/mrr"}
        return LaunchRequest(source=source, store=Store(tmp_path / "store"))

    return build_request


@pytest.mark.parametrize(
    ("search", "fixed", "message"),
    [
        ({"n_c": [16, 64]}, {}, "n_c cannot be measured.*64 would be capped at the 26 senses"),
        ({"targets_per_episode": [4, 64]}, {}, "64 would be capped"),
        ({"targets_per_episode": [4, 13, 20]}, {}, "13 and 20 give the same episodes"),
        ({"strategy": ["S_r", "S_n"]}, {"n_c": 256}, "compared with all the 26 senses"),
        ({"strategy": ["S_r", NEAREST], "n_c": [16, 26]}, {}, "with n_c 26, every target"),
        ({"strategy": ["S_r", "S_n"], "n_c": {"low": 2, "high": 20}}, {}, "fill n_c 2"),
        ({"rivals": [True, False]}, {"n_c": 3}, "rivals cannot be measured.*Raise n_c"),
        ({"rivals": [True, False]}, {"root": "fruit", "n_c": 4}, "no lemma has two senses"),
        ({"targets_per_episode": [1, 64]}, METRICWSD, "capped at the 1 ambiguous lemmas"),
        ({"n_s": [50, 100]}, METRICWSD, "50 and 100 give the same"),
        ({"n_s": [2, 10, 20]}, {}, "10 and 20 give the same"),
        ({"n_q": [2, 4]}, {"n_s": 6}, "2 and 4 give the same"),
    ],
)
def test_a_factor_that_would_be_capped_or_disabled_is_refused(
    create_request, search, fixed, message
):
    with pytest.raises(InputError, match=message):
        describe_launch(create_request(search, fixed))


def test_a_launch_refuses_it_before_it_stores_anything(create_request):
    request = create_request({"n_c": [16, 64]})
    with pytest.raises(InputError, match="capped"):
        launch_study(request)
    assert not request.store.path.exists()


@pytest.mark.parametrize(
    ("search", "factors"),
    [
        ({"n_c": [8, 20], "strategy": ["S_r", "S_n"]}, ["n_c", "strategy"]),
        ({"box_dim": [2, 4], "n_c": [64, 256]}, ["box_dim"]),
        ({"n_s": [1, 20], "targets_per_episode": [1, 26]}, ["n_s", "targets_per_episode"]),
    ],
)
def test_other_spaces_are_accepted(create_request, search, factors):
    assert "in a factorial" in describe_launch(create_request(search, factors=factors))


def test_a_geometry_that_ignores_the_sets_cannot_have_them_as_a_factor(create_request, tmp_path):
    method = "    def compute_loss(self, queries, prototypes, labels):\n"
    method += "        return (queries @ prototypes.T)[~labels.is_own_class].mean()\n"
    (tmp_path / "balls.py").write_text(BALLS_SOURCE + method)
    fixed = {"model": f"{tmp_path}/balls.py:Balls"}
    describe_launch(create_request({"box_dim": [2, 4]}, fixed))
    with pytest.raises(InputError, match=r"ignores labels\.is_compared"):
        describe_launch(create_request({"n_c": [8, 16]}, fixed))


def test_a_users_strategy_is_checked_on_the_real_senses(create_request, tmp_path):
    source = "from core.training.strategies import Strategy\nclass Own(Strategy):\n"
    source += "    def choose_senses(self, targets, count, rng):\n"
    source += "        return [[self.graph.id_by_name[NAME]]] * len(targets)\n"
    request = create_request({"strategy": ["random", f"{tmp_path}/own.py:Own"]})
    (tmp_path / "own.py").write_text(source.replace("NAME", "'fruit'"))
    describe_launch(request)
    (tmp_path / "own.py").write_text(source.replace("NAME", "'dog'"))
    with pytest.raises(InputError, match=r"own\.py, line 4: KeyError: 'dog'"):
        describe_launch(request)


def test_a_study_from_another_is_checked_too(create_request, tmp_path):
    method = (
        "    def compute_loss(self, queries, prototypes, labels):\n        return queries.mean()\n"
    )
    (tmp_path / "balls.py").write_text(BALLS_SOURCE + method)
    request = create_request({"n_c": [8, 16]}, {"model": f"{tmp_path}/balls.py:Balls"})
    request.store.create_if_missing()
    StudyRepository.create_study(request.store, "old", load_space(request.source), {})
    with pytest.raises(InputError, match=r"ignores labels\.is_compared"):
        describe_launch(replace(request, from_study="old"))
