import json

import pytest

from tests.support.processes import run_module


def test_the_data_does_not_depend_on_the_hash_seed(toy_settings, tmp_path):
    arguments = "--json", "--set", *(f"{k}={toy_settings[k]}" for k in ("train", "taxonomy"))
    environments = [{"PYTHONHASHSEED": seed, "PROTOBOX_CACHE": tmp_path / seed} for seed in "12"]
    assert (
        len({run_module("core.prepare", *arguments, env=env).stdout for env in environments}) == 1
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("root", "train", "dev", "test"),
    [
        ("living_thing.n.01", (1712, 15842), (25, 15), (628, 190, 66, 20, 520, 107)),
        ("artifact.n.01", (1939, 8712), (20, 2), (273, 78, 40, 12, 233, 32)),
        ("entity.n.01", (12778, 85038), (159, 52), (4186, 2515, 977, 294, 3674, 658)),
    ],
)
def test_counts_under_the_thesis_protocol(user_cache, wsdeval, root, train, dev, test):
    settings = f"root={root}", "dev=semeval2007", "test=all", f"wsdeval={wsdeval}"
    counts = json.loads(run_module("core.prepare", "--json", "--set", *settings).stdout)
    assert (counts["train"]["senses"], counts["train"]["examples"]) == train
    assert (counts["dev"]["examples"], counts["dev"]["hierarchy_pairs"]) == dev
    kinds = "examples", "wsd", "wsd_rare", "new_sense_new", "new_sense", "hypernym"
    assert tuple(counts["test"][kind] for kind in kinds) == test
    assert counts["skipped"]["train"]["unknown_key"] == 1056
