"""Predict a word's sense, whether that sense is new, and its hypernyms."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from core.utils import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m core.predict", description=__doc__)
    parser.add_argument("model", type=Path, metavar="DIR", help="a directory from study.export")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--text", help="a sentence")
    source.add_argument("--gloss", help="the definition of a new term, to attach it")
    source.add_argument("--file", type=Path, help="a table of word, and of text or gloss")
    source.add_argument("--tag", type=Path, metavar="FILE", help="plain English text")
    parser.add_argument("--word", help="the word in the sentence, or its lemma")
    parser.add_argument("--start", type=int, help="the zero-based offset of the word")
    parser.add_argument("--json", action="store_true", help="one JSON object per line")
    cli.add_trust_code_argument(parser)
    args = parser.parse_args()
    has_word = args.text is not None or args.gloss is not None
    if has_word != (args.word is not None) or (args.text is None and args.start is not None):
        parser.error("give --word with --text (and optionally --start) or --gloss, or else a file")

    from core.prediction.results import format_prediction, format_tagged_word
    from core.predictor import Predictor

    predictor = Predictor(args.model, trust_code=args.trust_code)
    if args.tag:
        predictions = predictor.tag_file(args.tag)
    elif args.file:
        predictions = predictor.predict_file(args.file)
    elif args.text is None:
        predictions = iter([predictor.predict_hypernyms(args.word, args.gloss)])
    else:
        predictions = iter([predictor.predict(args.text, args.word, args.start)])
    format_result = format_tagged_word if args.tag else format_prediction
    for prediction in predictions:
        print(json.dumps(asdict(prediction)) if args.json else format_result(prediction))


if __name__ == "__main__":
    cli.run_command(main)
