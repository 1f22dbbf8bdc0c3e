"""`schema` and `predict`."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from . import Commands, command


def with_dialect(parser: ArgumentParser) -> ArgumentParser:
    group = parser.add_argument_group("how tables are written, where a file leaves it open")
    group.add_argument("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    group.add_argument("--sheet", metavar="NAME", help="default: a workbook's first")
    group.add_argument("--decimal", choices=("point", "comma"))
    group.add_argument("--dates", choices=("day-first", "month-first"))
    return parser


def register(commands: Commands) -> None:
    schema = with_dialect(command(commands, "schema", "drafting.schema", "print a draft schema for a table"))
    schema.add_argument("file", type=Path, metavar="FILE")
    schema.add_argument("-o", "--out", type=Path, metavar="FILE", help="a new YAML file; default: print it")
    schema.add_argument("--label", metavar="COLUMN", help="what to predict; default: guessed, or the last column")
    schema.add_argument("--patient", metavar="COLUMN", help="whose record it is")
    schema.add_argument("--site", metavar="COLUMN", help="which site holds the record")
    schema.add_argument("--time", metavar="COLUMN", help="when a sensor's reading was taken")
    schema.add_argument("--header", action=BooleanOptionalAction, help="default: a first row without numbers is one")

    predict = with_dialect(command(commands, "predict", "predicting.predict", "run a trained model on new files"))
    predict.add_argument("path", type=Path, metavar="RUN_DIR")
    predict.add_argument("inputs", nargs="+", metavar="INPUT", help="files, folders or patterns")
    predict.add_argument("-o", "--out", type=Path, metavar="FILE", help="a new CSV file; default: print it")
    predict.add_argument("--parts", type=Path, metavar="FOLDER", help="your own copy of a custom model")
    personal = predict.add_mutually_exclusive_group()
    personal.add_argument("--site", metavar="NAME", help="use this simulated site's personal model")
    personal.add_argument("--model", type=Path, metavar="FILE", help="use these weights, such as a personal model")
