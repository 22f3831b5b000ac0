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


def measure(count):
    (moves, terminal), rng = problems.lake(1000), np.random.default_rng(0)
    problem = chary.from_arrays(moves, terminal=terminal, features=rng.normal(size=(len(terminal), 8)))
    began = time.process_time()
    problem.best_returns(rng.normal(size=(count, 8)) / np.sqrt(8))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"| {count} | {peak:.2f} | {(time.process_time() - began) / count:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        print("| Hypotheses | Peak GB | CPU seconds each |\n|---|---|---|", flush=True)
        for count in (1, 8, 32):
            subprocess.run([sys.executable, __file__, str(count)], check=True)
