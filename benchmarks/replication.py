"""Print the figures of docs/results.md on studies of one space that differ only in their seed."""

import argparse
import warnings

import pandas as pd
from statsmodels.formula.api import mixedlm

from core.evaluation.registry import HIERARCHY_SCORE
from core.utils import cli
from core.utils.console import format_table, stdout
from study.api import StudyResult, load_study
from study.search.linear_model import SIGNIFICANCE_LEVEL
from study.storage.store import DEFAULT_PATH

METRICS = (
    HIERARCHY_SCORE,
    "dev/hierarchy/average_precision",
    "dev/hierarchy/sibling_average_precision",
    "dev/wsd/geometry/accuracy",
    "dev/hypernym/geometry/mrr",
    "dev/hypernym/thesis_rule/mrr",
)
OUTCOME_CODES = {"tied": "-", "unknown": "?"}
"""Any other is its initial."""
PAIR_COLUMNS = ["setting", "level_a", "level_b"]


def format_outcomes(studies: list[StudyResult]) -> str:
    """A cell is the mean over the studies, then the outcome in each."""
    effects, rows = pd.concat([study.effects for study in studies]), []
    for (setting, level), group in effects.groupby(["setting", "level"], sort=False):
        row = [f"`{setting}` {level}"]
        for runs in (group[group.metric == metric] for metric in METRICS):
            codes = "".join(OUTCOME_CODES.get(outcome, outcome[0]) for outcome in runs.outcome)
            mean = f"{100 * runs['mean'].mean():.1f} " if runs["mean"].notna().any() else ""
            row.append(f"{mean}`{codes}`" if codes else "")
        rows.append(row)
    return format_table(["level", *METRICS], rows)


def describe_agreement(studies: list[StudyResult]) -> list[str]:
    """Compare each study's contrasts on dev with its own on test, and with the other studies'."""
    contrasts = pd.concat([study.contrasts.assign(study=study.name) for study in studies])
    contrasts = contrasts.dropna(subset="difference").astype(dict.fromkeys(PAIR_COLUMNS, str))
    contrasts[["split", "name"]] = contrasts.metric.str.split("/", n=1, expand=True)
    keys = [*PAIR_COLUMNS, "name"]
    test = contrasts[contrasts.split == "test"].set_index(["study", *keys]).difference
    dev = contrasts[contrasts.split == "dev"].join(test.rename("on_test"), on=["study", *keys])
    differences = dev.groupby(keys).difference
    others = (differences.transform("sum") - dev.difference) / (differences.transform("size") - 1)
    dev["is_covered"] = others.between(dev.ci_low, dev.ci_high).astype(float).where(others.notna())
    significant = dev[(dev.p_value < SIGNIFICANCE_LEVEL) & dev.on_test.notna()]
    has_same_sign = significant.difference * significant.on_test > 0
    is_primary = significant.metric == HIERARCHY_SCORE
    coverage = dev.groupby("study").is_covered.agg(["mean", "count"])
    return [
        f"Significant on dev, with the same sign on test: {has_same_sign.sum()} of "
        f"{len(significant)}. On the score: {has_same_sign[is_primary].sum()} of "
        f"{is_primary.sum()}",
        *(
            f"{name}: {share:.1%} of {count} intervals cover the other studies' mean"
            for name, share, count in coverage.itertuples()
        ),
    ]


def format_variance_components(studies: list[StudyResult]) -> str:
    """They are REML estimates, with the seeds nested in the folds."""
    factors = [name for name in studies[0].effects.setting.unique() if name != "beta"]
    runs = pd.concat([study.trials.assign(study=study.name) for study in studies])
    runs = runs[(runs.phase == "factorial") & runs.feasible].reset_index()
    components = {"seed": "0 + C(seed)"} | {f"{x} by fold": f"0 + C({x})" for x in factors}
    for name in factors:  # With one run for each seed and level, this would be the residual.
        if runs.duplicated(["seed", name]).any():
            components[f"{name} by seed"] = f"0 + C(seed):C({name})"
    # Each study tunes the other settings for itself.
    formula = "value ~ C(study) + " + " + ".join(f"C({name})" for name in factors)
    data = runs.assign(value=100 * runs[HIERARCHY_SCORE])
    model = mixedlm(formula, data, "1", components, groups="dev_fold")
    with warnings.catch_warnings(action="ignore"):  # A variance may be on its boundary, 0.
        fit = model.fit(method="lbfgs", maxiter=5000)
    if not fit.converged:
        return "The variance components did not converge."
    variances = {
        "fold": fit.cov_re.iloc[0, 0],
        **dict(zip(model.exog_vc.names, fit.vcomp, strict=True)),
        "residual": fit.scale,
    }
    rows = [[name, f"{variance**0.5:.1f}"] for name, variance in variances.items()]
    return format_table(["source", "standard deviation of the score"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replication", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="STUDY")
    parser.add_argument("--store", default=DEFAULT_PATH)
    args = parser.parse_args()
    studies = [load_study(name, args.store) for name in args.names]
    for text in (
        format_outcomes(studies),
        *describe_agreement(studies),
        format_variance_components(studies),
    ):
        stdout.print(text)


if __name__ == "__main__":
    cli.run_command(main)
