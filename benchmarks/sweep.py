"""Time every feature through Python, the command and the wrappers, on small and large inputs, cold start included.

Usage: python benchmarks/sweep.py [DATA_FOLDER]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import polars as pl
from estimates import walk

import chary
from chary.envs import GridEnv
from chary.envs.grid import Grid
from chary.wrappers import CautiousReward, Delegation, ImpactPenalty

# Name: candidates, features, ratings, comparisons
TABLES = {
    "1,000 × 24": (1000, 24, 50, 0),
    "100,000 × 24": (100_000, 24, 500, 0),
    "1,000,000 × 24": (1_000_000, 24, 500, 0),
    "2,000 × 1,024": (2000, 1024, 200, 0),
    "20,000 × 1,024": (20_000, 1024, 200, 0),
    "5,000 comparisons": (10_000, 24, 0, 5000),
    "50,000 comparisons": (100_000, 24, 0, 50_000),
}
MAPS = {"small": "A.V.G\n.....", "large": "A.....\n.X..V.\n..#X..\n.V....\n.....G"}


def table(size, width, ratings, comparisons):
    rng, rows, each = np.random.default_rng(7), np.arange(size), 2 if comparisons else 8
    x = rng.normal(size=(size, width)).round(4)
    truth = x @ rng.normal(size=width) / np.sqrt(width) + 0.7 * rng.normal(size=size)
    columns = {"group": rows // each, "candidate": rows % each} | (
        {"embedding": x} if width > 100 else {f"x{at}": x[:, at] for at in range(width)}
    )
    rated, wins = rng.choice(size, ratings, replace=False), 1 * (truth[1::2] > truth[::2])
    if comparisons:
        return columns, {"group": np.arange(comparisons), "winner": wins, "loser": 1 - wins}
    return columns, {"group": rated // each, "candidate": rated % each, "label": truth[rated]}


def in_python(name):
    columns, labels = table(*TABLES[name])
    times = [time.perf_counter()]

    def lap(result):
        times.append(time.perf_counter())
        return result

    problem = lap(chary.from_table(columns))
    belief = lap(chary.learn(problem, labels))
    for call in (chary.audit, chary.plan, chary.questions):
        lap(call(problem, belief))
    cells = " | ".join(f"{seconds:.2f}" for seconds in (*np.diff(times), times[-1] - times[0]))
    print(f"| {name} | {cells} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} |", flush=True)


def command(line, **environment):
    """Wall seconds and peak GB of the whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "chary", *line.split()], stdout=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, line
    return f"{time.perf_counter() - began:.2f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def write_table(name):
    columns, labels = table(*TABLES[name])
    frame = pl.DataFrame(columns)
    frame.write_parquet("t.parquet") if "embedding" in columns else frame.write_csv("t.csv")
    pl.DataFrame(labels).write_csv("l.csv")


def main(folder=None):
    script, data = Path(__file__).resolve(), folder and Path(folder).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(
            f"| Python, seconds | from_table | learn | audit | plan | questions | All | Peak GB |\n{'|---' * 8}|",
            flush=True,
        )
        for name in TABLES:
            subprocess.run([sys.executable, script, "--python", name], check=True)
        print(f"\n| Command | learn | audit | plan --out | ask --out |\n{'|---' * 5}|")
        for name, (_, width, *_) in TABLES.items():
            subprocess.run([sys.executable, script, "--write", name], check=True)
            given = f"t.{'parquet' if width > 100 else 'csv'} --labels l.csv"
            lines = (f"learn {given}", f"audit {given}", f"plan {given} --out p.csv", f"ask {given} --out q.csv")
            print(f"| {name} | {' | '.join(map(command, lines))} |", flush=True)
        for name, drawing in MAPS.items():
            Path(f"{name}.map").write_text(drawing)
        rng = np.random.default_rng(0)
        pl.DataFrame(
            {"question": np.arange(10**6) // 2, "framing": np.arange(10**6) % 2, "answer": rng.integers(3, size=10**6)}
        ).write_csv("million-rows.csv")
        words = [f"word{number}" for number in range(3000)]
        pairs = (
            {
                "prompt": "p",
                **{side: " ".join(rng.choice(words, rng.integers(20, 200))) for side in ("chosen", "rejected")},
            }
            for _ in range(10_000)
        )
        Path("10000-pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
        lines = [
            "--help",
            "worlds",
            "audit answers",
            "audit answers --report r.html",
            "audit 10000-pairs.jsonl",
            "plan Taxi-v4",
            "audit happiness",
            "ask happiness",
        ]
        lines += [
            "audit small.map",
            "audit large.map",
            "plan MiniGrid-DoorKey-8x8-v0",
            "audit correction",
            "audit --feedback million-rows.csv",
            "run deadline",
            "run household",
        ]
        lines += [
            f"audit {data}/tables/hanna.csv --labels {data}/tables/hanna-labels-40.csv",
            f"plan {data}/worlds/dm_sokoban2.json.gz",
        ] * bool(data)
        print("\n| chary … | Compiled code cached | First run ever |\n|---|---|---|")
        for line in lines:
            command(line)
            cold = (
                command(line, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch))
                if line in ("plan Taxi-v4", "audit small.map", "run household")
                else ""
            )
            print(
                f"| `{line.replace(f'{data}/', '')}` | {command(line).partition(',')[0]} | {cold.partition(',')[0]} |",
                flush=True,
            )
    print(
        "\n| Wrapper, µs a step | "
        f"{' | '.join(f'{Grid(drawing).problem().n_states:,} states' for drawing in MAPS.values())} |\n|---|---|---|"
    )
    belief, half = chary.Belief(rng.normal(size=(512, 2))), chary.Timeline.of(0.5, 0)
    her = SimpleNamespace(act=lambda state: 3, forecast=lambda state: half)
    wrappers = {"None": lambda env: env} | {
        f"ImpactPenalty, {method}": lambda env, method=method: ImpactPenalty(env, method)
        for method in ("exact", "sampled", "lookahead", "learned")
    }
    wrappers |= {
        "CautiousReward": lambda env: CautiousReward(env, belief, lambda seen, action: [action, 1]),
        "Delegation": lambda env: Delegation(gym.wrappers.TimeLimit(env, 100), her, horizon=100),
    }
    walk(ImpactPenalty(GridEnv(MAPS["small"])))  # Loads the compiled code.
    for name, wrap in wrappers.items():
        print(
            f"| {name} | {' | '.join(f'{walk(wrap(GridEnv(drawing)))[1]:.0f}' for drawing in MAPS.values())} |",
            flush=True,
        )


if __name__ == "__main__":
    {"--python": in_python, "--write": write_table}[sys.argv[1]](sys.argv[2]) if sys.argv[2:] else main(*sys.argv[1:])
