import argparse
from pathlib import Path

from benchmarks import signals
from benchmarks.signals import accuracy, live, memory, speed

PARTS = {"accuracy": accuracy, "live": live, "speed": speed, "memory": memory}

parser = argparse.ArgumentParser("python -m benchmarks.signals", description=signals.__doc__)
parser.add_argument("data", type=Path, help="the folder of the public streams")
parser.add_argument("--only", choices=PARTS)
arguments = parser.parse_args()
for name, part in PARTS.items():
    if arguments.only in (None, name):
        part.report(arguments.data)
