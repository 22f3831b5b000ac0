"""The console on HANNA: how soon the next question comes, and whether killing the process ever loses a saved answer.

Usage: python benchmarks/console.py DATA_FOLDER [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from chary.io.journal import Journal


def main(folder, kills=100):
    tables, rng, waits, saved, lost = Path(folder, "tables").resolve(), random.Random(0), [], {}, 0
    truth = pd.read_csv(tables / "hanna-labels.csv", dtype=str).set_index(["group", "candidate"])["label"]
    line = [sys.executable, "-m", "chary", "ask", tables / "hanna.csv", "--labels", tables / "hanna-labels-40.csv"]
    with tempfile.TemporaryDirectory() as scratch, httpx.Client(trust_env=False, timeout=30) as client:
        for _ in range(int(kills)):
            options = ["--overseer", "browser", "--journal", journal := Path(scratch, "journal")]
            with (
                subprocess.Popen(line + options, stderr=subprocess.PIPE, text=True) as process,
                suppress(httpx.TransportError),
            ):
                root, token = next(said.split()[1] for said in process.stderr if said.startswith("Open")).split("/?")
                state = client.get(f"{root}/state?{token}").json()
                threading.Timer(rng.random() * 0.3, process.kill).start()
                while True:
                    began, ids = time.perf_counter(), tuple(text for _, text in state["prompt"]["panels"][0][1])
                    assert ids not in saved, "asked twice"
                    reply = {"turn": state["turn"], "action": "answer", "text": truth[ids]}
                    saved[ids] = client.post(f"{root}/reply?{token}", json=reply).json()["saved"]
                    state = client.get(f"{root}/state?{token}&after={state['turn']}").json()
                    waits.append(time.perf_counter() - began)
            lost += len(set(saved) - {(row["group"], row["candidate"]) for row in Journal(journal).labels()})
    print(f"{kills} kills, {len(saved)} acknowledged answers, {lost} lost")
    print(f"From an answer to the next question: median {np.median(waits):.3f} s, worst {max(waits):.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
