import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.config.parsing import split_overrides
from core.utils.errors import InputError
from study.spaces.space_file import find_space_file, list_bundled_spaces, load_space
from study.spaces.space_writer import format_space

CLEAN = """\
trials: 5
fixed:
  epochs: 3
search:
  box_dim: [4, 8]
  strategy: [random, neighbors]
  lr: {low: 1e-5, high: 1e-2, log: true}
"""


@pytest.fixture
def parse_space(tmp_path):
    def write_and_load(text, **overrides):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_space(tmp_path / "s.yaml", overrides)

    return write_and_load


@pytest.mark.parametrize("name", list_bundled_spaces())
def test_a_bundled_space_round_trips_through_yaml(parse_space, name):
    space = load_space(find_space_file(name))
    reloaded = parse_space(format_space(space))
    assert reloaded.list_changes(space) == []
    assert all(getattr(reloaded, k) == getattr(space, k) for k in ("trials", "start", "replicate"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# My study\n\n---\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("box_dim", "Box-Dim").replace("search", "SEARCH"),
        CLEAN.replace("random, neighbors", "S_r, S_n"),
        CLEAN.replace("[4, 8]", '["4", 8.0, 8]'),
    ],
)
def test_spaces_as_people_type_them(parse_space, text):
    assert parse_space(text) == parse_space(CLEAN)
    assert parse_space(text).search["lr"].low == 1e-5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "  box_dim: [2]", "line 8: .*duplicate"),
        (CLEAN + "  BOX_DIM: [2]", "twice"),
        ("search: {box_dmi: [4]}", "Did you mean box_dim"),
        ("search: {box_dim: []}", "box_dim: the list is empty"),
        ("search: {box_dim: [0]}", "box_dim: got 0"),
        ("search: {box_dim: 4}", "move it to `fixed`"),
        ("search: {dropout: {low: 0, high: 0.5, log: true}}", "above 0"),
        ("search: {lr: {low: 1, high: 0.5}}", "must be below"),
        ("search: {n_c: {low: 2, high: 9, step: 2}}", "step must divide"),
        ("fixed: {n_c: 8}\nsearch: {n_c: [4]}", "both"),
        (CLEAN + "factors: [box_dmi]", "factors: .*Did you mean box_dim"),
        (CLEAN + "factors: [lr]", "lr needs a list"),
        (CLEAN + "factors: [n_c]", "n_c needs a list"),
        (CLEAN + "  seed: [1, 2]\nfactors: [seed]", "averaged over"),
        (CLEAN + "  seed: [1, 2]\nseed_count: 3", "Remove one"),
        (CLEAN + "  root: [a, b]\nfactors: [box_dim]", "root is searched"),
        (CLEAN + "  n_c: {values: [8, 9], when: {strategy: S_n}}\nfactors: [n_c]", "strategy is"),
        ("seed_count: 0", "seed_count: must be an integer"),
        ("replicate: 3", "write it as"),
        ("replicate: {topk: 2}", "Did you mean top_k"),
        ("epochs: 3", "Put it under"),
        ("objective: test/wsd/accuracy", "must be a dev metric"),
        ("search: {model: [protobox, bert_nn]}", "Set objective to another"),
        ("fixed: {dev: semeval2007, test: all, refit: true}", "overlaps test"),
        ("fixed:\n\tepochs: 3", "line 2"),
        ("description: caf\xe9".encode("latin-1"), "line 1: not UTF-8"),
        ("fixed: !!python/object/apply:os.getcwd []", "line 1"),
        ("a: " + "[" * 5000, "levels of nesting"),
        ("a: &a [1]\nb: [" + "*a, " * 51 + "]", "aliases"),
        ("a: &a [*a]", "expanded"),
        pytest.param("#" * 300_000, "larger than the limit", id="size"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_an_invalid_space_names_the_file_and_the_cause(parse_space, text, message):
    with pytest.raises(InputError, match=rf"s\.yaml.*{message}"):
        parse_space(text)


def test_beta_is_scored_within_trials_and_set_fixes_a_searched_setting(parse_space):
    space = parse_space(CLEAN + "  beta: [0.9, 0.6]", **split_overrides(["box_dim=2"]))
    assert list(space.search) == ["strategy", "lr"]
    assert (space.build_settings({}).beta, space.build_settings({}).box_dim) == ((0.6, 0.9), 2)


@pytest.mark.parametrize("factors", ["[Box-Dim, strategy, box_dim]", "box_dim, strategy"])
def test_factors_are_normalised_and_set_removes_one(parse_space, factors):
    assert parse_space(f"{CLEAN}factors: {factors}").factors == ["box_dim", "strategy"]
    assert parse_space(f"{CLEAN}factors: {factors}", box_dim=2).factors == ["strategy"]


def test_a_conditional_setting_is_searched_only_while_its_condition_holds(parse_space):
    space = parse_space(
        "search:\n  n_c: {low: 8, high: 24, step: 8, when: {strategy: S_n}}\n"
        "  strategy: [random, neighbors]"
    )
    assert [params.get("n_c") for params in space.grid] == [None, 8, 16, 24]


def test_paths_are_relative_to_where_they_were_written(parse_space, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    for path in (tmp_path / "a.csv", tmp_path / "work" / "a.csv"):
        path.touch()
    monkeypatch.chdir(tmp_path / "work")
    space = parse_space("fixed: {train: a.csv}", **split_overrides(["dev=a.csv"]))
    assert space.fixed["train"] == str(tmp_path / "a.csv")
    assert space.fixed["dev"] == str(tmp_path / "work" / "a.csv")


FRAGMENTS = [*"[]{}:,-&*!|>'\"#%@? \n\t0.", "null", "true", ".nan", ".inf", "1e999", "<<", "when: "]


@given(
    name=st.sampled_from(list_bundled_spaces()),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 12), st.sampled_from(FRAGMENTS) | st.text(max_size=3)
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_fuzzed_spaces_are_read_or_refused(parse_space, name, edits):
    text = find_space_file(name).read_text(encoding="utf-8")
    for fraction, length, fragment in edits:
        offset = int(fraction * len(text))
        text = text[:offset] + fragment + text[offset + length :]
    try:
        space = parse_space(text)
    except InputError as error:
        assert "s.yaml" in str(error)
    else:
        assert parse_space(format_space(space)).list_changes(space) == []


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({}, 0.05),
        ({"objective": "dev/hypernym/mrr"}, 1),
        ({"objective": ["dev/hypernym/mrr", "dev/hierarchy/score"]}, 0.05),
        ({"objective": "dev/hypernym/mrr", "fixed": {"select_by": "dev/hierarchy/score"}}, 0.05),
        ({"objective": "dev/hypernym/mrr", "fixed": {"model": "gaussians"}}, 1),
        ({"objective": "dev/hypernym/mrr", "fixed": {"max_false_containment": 0.2}}, 0.2),
    ],
    ids=str,
)
def test_false_containment_is_limited_by_default_only_where_the_score_selects(sections, expected):
    space = load_space(sections)
    assert space.fixed["max_false_containment"] == expected
    assert not load_space(sections, {}, space.defaults).list_changes(space)


def test_a_stored_default_limit_still_applies_to_a_task_objective():
    space = load_space({"objective": "dev/hypernym/mrr"}, {}, {"max_false_containment": 0.05})
    assert space.fixed["max_false_containment"] == 0.05
