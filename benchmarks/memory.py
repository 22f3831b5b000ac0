"""Peak memory of a whole process that builds a million-state lake and finds the best returns of many hypotheses.

Usage: python benchmarks/memory.py
"""

import resource
import subprocess
import sys
import time

import numpy as np
import problems

import chary

SIDE = 1000  # Of the lake
FEATURES = 8
COUNTS = (1, 8, 32)  # Of hypotheses


def measure(count):
    moves, terminal = problems.lake(SIDE)
    rng = np.random.default_rng(0)
    problem = chary.from_arrays(moves, terminal=terminal, features=rng.normal(size=(len(terminal), FEATURES)))
    began = time.process_time()
    problem.best_returns(rng.normal(size=(count, FEATURES)) / np.sqrt(FEATURES))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts it in KiB.
    print(f"| {count} | {peak_gb:.2f} | {(time.process_time() - began) / count:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        print("| Hypotheses | Peak GB | CPU seconds each |\n|---|---|---|", flush=True)
        for count in COUNTS:  # Each in a process of its own, because a peak is never reset.
            subprocess.run([sys.executable, __file__, str(count)], check=True)
