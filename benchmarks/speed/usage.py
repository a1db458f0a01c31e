"""Runs a command, and prints its CPU seconds, wall seconds and peak megabytes.

Linux starts a child's peak memory at its parent's, so the parent must be as small as this script.
"""

import resource
import subprocess
import sys
import time

started = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6)
