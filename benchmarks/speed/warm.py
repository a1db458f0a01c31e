"""Runs a `driftline` command twice, and prints the CPU seconds of the second run.

The first pays for imports. The second starts from a new model again.
"""

import time

from driftline.cli import main


def cpu_seconds() -> float:
    started = time.process_time()
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise
    return time.process_time() - started


if __name__ == "__main__":
    cpu_seconds()
    print(cpu_seconds())
