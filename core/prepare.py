"""Download and index the data, and print its counts."""

import argparse
import json

from core.utils import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m core.prepare", description=__doc__)
    cli.add_set_argument(parser)
    parser.add_argument(
        "--encode", action="store_true", help="also download the encoder and run it"
    )
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    from core.config.parsing import parse_settings

    settings, _ = parse_settings(args.set)

    from core.data.build import load_dataset
    from core.evaluation.items import count_items
    from core.training.inputs import load_inputs, prefetch_encoder
    from core.utils.console import format_table, stdout

    if args.encode:
        prefetch_encoder(settings)
    dataset = load_dataset(settings)
    if args.encode:
        load_inputs(settings, dataset)
    counts, skipped, root = count_items(dataset), dataset.skipped_counts, dataset.taxonomy.names[0]
    if args.json:
        splits = {split: {**counts[split], "skipped": skipped[split]} for split in counts}
        details = {
            "root": root,
            "fingerprint": dataset.fingerprint,
            "skipped": skipped,
            "taxonomy": dataset.taxonomy_shape,
        }
        print(json.dumps(splits | details, indent=2))
        return
    rows = [[kind, *(f"{counts[split][kind]:,}" for split in counts)] for kind in counts["train"]]
    rows += [
        [f"skipped: {reason}", *(f"{skipped[split].get(reason, 0):,}" for split in counts)]
        for reason in sorted({reason for reasons in skipped.values() for reason in reasons})
    ]
    stdout.print(dataset.format_summary() + "\n")
    stdout.print(format_table([root, *counts], rows))


if __name__ == "__main__":
    cli.run_command(main)
