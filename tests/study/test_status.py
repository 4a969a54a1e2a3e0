import re
import sys

from tests.support.processes import run_command


def test_the_leaderboard_is_printed_without_heavy_imports(finished_store):
    command = sys.executable, "-X", "importtime", "-m", "study.status", "toy", "--top", 2
    result = run_command(*command, "--store", finished_store)
    assert len(re.findall(r"^#\d", result.stdout, re.MULTILINE)) == 2
    assert "and 5 more" in result.stdout and "Winner: trial" in result.stdout
    assert not re.search(r"\| +(torch|ray|mlflow)$", result.stderr, re.MULTILINE)
