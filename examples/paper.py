"""From a space to a table and a figure for a paper: python examples/paper.py OUTPUT_DIRECTORY"""

import sys
from pathlib import Path

import study

output_directory = Path(sys.argv[1])
space = {
    "description": "How many dimensions do the kinds of structure need?",
    "trials": 18,
    "factors": ["box_dim"],
    "replicate": {"top_k": 2, "seed_count": 2},
    "fixed": {
        "root": "structure.n.01",
        "epochs": 10,
        "targets_per_episode": 16,
        "n_c": 64,
        "negative_weight": 4,
    },
    "search": {"box_dim": [2, 8, 32], "lr": {"low": 1e-3, "high": 1e-2, "log": True}},
}
result = study.run_study(space, store=output_directory / "mlruns", name="dimensions")

print(result.effects.query("metric == 'dev/hierarchy/score'"))
(output_directory / "table.tex").write_text(result.tables["effects_hierarchy_dev"], "utf-8")
result.figures["effects_hierarchy"].savefig(output_directory / "figure.pdf")
print(result.load_best_model().predict("They painted the house white.", "house").sense)
