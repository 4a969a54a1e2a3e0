import pytest

from core.utils.errors import InputError
from study.spaces.applicability import check_space_applies
from study.spaces.space_file import find_space_file, list_bundled_spaces, load_space

CONDITIONAL = "search: {strategy: [S_r, S_n], n_c: {values: [64, 128], when: {strategy: S_n}}}\n"


@pytest.fixture
def check_text(tmp_path):
    def write_and_check(text, **overrides):
        (path := tmp_path / "space.yaml").write_text(text)
        check_space_applies(space := load_space(path, overrides), path, overrides)
        return space

    return write_and_check


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONDITIONAL + "start: [{n_c: 64}]", "start: n_c: .* needs `strategy: neighbors`"),
        (
            "search: {hidden: [0, 8], dropout: [0.1]}\nstart: [{hidden: 0, dropout: 0.2}]",
            "start: d",
        ),
        ("search: {encoder_lr: {low: 1e-5, high: 1e-4}}", "encoder_lr: .* `train_layers`"),
        ("fixed: {encoder_lr: 1e-4}", "encoder_lr: .* `train_layers`"),
        ("fixed: {hidden: 0, dropout: 0.2}", "dropout: .* `hidden` above 0"),
        ("search: {topics: [true, false]}", "topics: .* `rule: discourse`"),
        ("fixed: {rule: thesis, learn_novelty: true}", "learn_novelty: .* other than `thesis`"),
        ("search: {n_c: {values: [64], when: {strategy: S_n}}}", "n_c: is never searched"),
        (
            "objective: dev/wsd/accuracy\nfixed: {model: bert_nn}\nsearch: {gumbel_beta: [1, 2]}",
            "gumbel_beta: .* `model: protobox`",
        ),
    ],
)
def test_a_setting_that_can_never_apply_is_refused(check_text, text, message):
    with pytest.raises(InputError, match=message):
        check_text(text)


@pytest.mark.parametrize(
    "text",
    [
        CONDITIONAL + "start: [{n_c: 64, strategy: S_n}]",
        "search: {train_layers: [0, 2], encoder_lr: [1e-5, 1e-4]}",
        "search: {hidden: {low: 0, high: 8000}, dropout: [0.1, 0.2]}",
        "objective: dev/wsd/accuracy\nfixed: {model: bert_nn, n_c: 16, topics: false}",
    ],
)
def test_a_setting_that_can_apply_is_accepted(check_text, text):
    space = check_text(text)
    assert all(point.items() <= space.fill_params(point).items() for point in space.start)


def test_an_override_may_disable_the_files_settings_but_must_apply_itself(check_text):
    text = "fixed: {train_layers: 2}\nsearch: {encoder_lr: [1e-5, 1e-4]}"
    assert check_text(text, train_layers=0).grid == [{}]
    with pytest.raises(InputError, match="encoder_lr: has no effect"):
        check_text(text, train_layers=0, encoder_lr=1e-3)


@pytest.mark.parametrize("name", list_bundled_spaces())
def test_the_bundled_spaces_are_accepted(check_text, name):
    assert check_text(find_space_file(name).read_text(encoding="utf-8")).trials
