import json
import shutil

import pytest

from tests.support.invariants import check_invariants
from tests.support.processes import get_status, run_module


@pytest.mark.slow
def test_replicates_use_fresh_seeds_and_resume(finished_store, tmp_path):
    store = shutil.copytree(finished_store, tmp_path / "store")
    arguments = "study.replicate", "toy", "--store", store, "--top", 2, "--seeds", 3
    groups = json.loads(run_module(*arguments, "--json").stdout)["settings"]
    assert list(groups[0]["by_seed"]) == ["1", "2", "3"] and len(groups) > 1
    assert sum(group["best_probability"] for group in groups) == pytest.approx(1)
    score = groups[0]["metrics"]["dev/hierarchy/score"]
    assert score["low"] < score["mean"] < score["high"]
    repeated = run_module(*arguments)
    assert "probability of being best" in repeated.stdout and "trials to run" not in repeated.stderr
    assert 7 + 3 < len(get_status("toy", store)["trials"]) <= 7 + 3 * 3
    assert check_invariants(store, "toy", 7)[:7] == check_invariants(finished_store, "toy", 7)
    assert get_status("toy", store)["best"]["metrics"]["dev/hierarchy/score"] == pytest.approx(
        score["mean"]
    )
