import argparse
from pathlib import Path

from benchmarks import labelling
from benchmarks.labelling import campaigns, coverage, few_labels, live

PARTS = {
    "few-labels": few_labels,
    "coverage": coverage,
    "campaigns": campaigns,
    "live": live,
}

parser = argparse.ArgumentParser("python -m benchmarks.labelling", description=labelling.__doc__)
parser.add_argument("data", type=Path, help="the folder of the public streams")
parser.add_argument("--only", choices=PARTS)
arguments = parser.parse_args()
for name, part in PARTS.items():
    if arguments.only in (None, name):
        part.report(arguments.data)
