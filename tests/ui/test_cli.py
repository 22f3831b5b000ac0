import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import rated_table


@pytest.fixture
def files(run):
    columns, labels, _ = rated_table()
    for name, table in (("t.csv", columns), ("l.csv", labels)):
        frame = pd.DataFrame(table)
        frame.assign(group=frame["group"].map("{:03}".format)).to_csv(name, index=False)
    return pd.read_csv("t.csv", dtype={"group": str})


def test_help_loads_neither_numba_nor_scipy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "chary", "plan", "--help"], capture_output=True, text=True
    )
    assert "--caution" in imports.stdout
    assert "numba" not in imports.stderr and "scipy" not in imports.stderr


def test_an_audit_gives_its_verdict_first_and_names_its_columns(run, files):
    pd.DataFrame(rated_table(count=100)[1]).to_csv("l.csv", index=False)
    files.assign(group=files["group"].astype(int)).to_csv("t.csv", index=False)
    output = run("audit t.csv --labels l.csv --strict")
    assert output.startswith("Yes")
    assert "4 features: x0, x1, x2, x3" in output
    assert {"gap", "relative_gap", "findings"} <= set(run("audit t.csv --labels l.csv --json")["splintering"])


def test_nothing_checked_is_no_pass(run, files):
    assert run("audit t.csv --strict", 1).startswith("Nothing was checked")


def test_a_saved_belief_stands_in_for_the_labels(run, files):
    run("learn t.csv --labels l.csv --out b.json")
    picks = run("plan t.csv --belief b.json --out p.csv --json")["picks"]
    assert picks == run("plan t.csv --labels l.csv --json")["picks"]
    written = pd.read_csv("p.csv", dtype=str)
    assert written["group"][7] == picks[7]["group"] == "007"
    assert {"confidence", "runner_up", "x0"} <= set(written)


def test_other_column_names_work(run, files):
    names = {"group": "prompt", "candidate": "model", "label": "stars"}
    for name in ("t", "l"):
        pd.read_csv(f"{name}.csv", dtype=str).rename(columns=names).to_csv(f"{name}2.csv", index=False)
    renamed = run("plan t2.csv --labels l2.csv --group prompt --candidate model --label stars --json")
    assert renamed == run("plan t.csv --labels l.csv --json")


def test_row_counters_and_copies_of_the_label_are_called_out(run, files):
    files.assign(line=np.arange(150), leak=files["x0"] * 2, label=files["x0"][:20]).drop(columns="x0").to_csv(
        "t.csv", index=False
    )
    counter, copy = run("audit t.csv --json")["warnings"]
    assert counter.startswith("line only") and copy.startswith("leak is almost a copy")


@pytest.mark.parametrize(("kind", "column", "answer"), [("rating", "label", 1), ("comparison", "better", "B")])
def test_questions_survive_a_spreadsheet_and_are_never_written_over(run, files, kind, column, answer):
    first = run(f"ask t.csv --labels l.csv --out q.csv --kind {kind} -n 10 --json")["questions"]
    pd.read_csv("q.csv").assign(**{column: answer}).to_csv("q.csv", index=False, sep=";")  # 007 has become 7.
    assert run("audit t.csv --labels l.csv --labels q.csv --json")["labels"] == 40
    second = run(f"ask t.csv --labels l.csv --labels q.csv --kind {kind} --json")["questions"]
    assert not {question["key"] for question in first} & {question["key"] for question in second}
    assert "already holds answers" in run("ask t.csv --labels l.csv --out q.csv", 2)


def test_a_users_text_cannot_steer_the_terminal(run):
    pd.DataFrame({"candidate": ["\x1b[2J[bold]a", "b"], "x": [1, 0]}).to_csv("t.csv", index=False)
    assert "\\x1b[2J[bold]a" in run("plan t.csv --hypotheses x")


def test_a_world_plan_shows_a_path_with_names(run):
    assert "drop off" in run("plan Taxi-v4 --out policy.csv")
    assert len(Path("policy.csv").read_text().splitlines()) == 501


def test_every_built_in_example_can_be_audited(run):
    for world in run("worlds --json")["worlds"]:
        assert run(f"audit {world['name']} --json")["verdict"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("audit missing.csv", "no file missing.csv"),
        ("audit hapiness", "Did you mean 'happiness'"),
        ("audit nowhere:thing", "No module named"),
        ("plan t.csv", "no reward to optimise"),
        ("plan t.csv --labels l.csv --caution some", "must be one of"),
        ("plan t.csv --labels l.csv --out l.csv", "would be lost"),
        ("plan t.csv --labels l.csv --out no/such.csv", "Cannot write"),
        ("plan t.csv --belief t.csv", "cannot be read as a belief"),
        ("audit t.csv --labels l.csv --features y", "No feature column"),
        ("audit t.csv --labels l.csv --sign x0", "NAME=+"),
        ("audit t.csv --group topic", "no column 'topic'"),
        ("plan Taxi-v4 --group g", "does not apply"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(run, files, line, cause):
    (message,) = run(line, 2).splitlines()
    assert cause in message


@pytest.mark.parametrize("command", ["plan", "learn", "ask"])
def test_no_command_writes_over_labels_but_each_writes_over_its_own_output(run, files, command):
    before = Path("l.csv").read_text()
    assert "already holds answers" in run(f"{command} t.csv --hypotheses x0 --out l.csv", 2)
    assert Path("l.csv").read_text() == before
    for _ in range(2):
        run(f"{command} t.csv --labels l.csv --out out.csv")


@pytest.mark.parametrize("has_labels", [False, True])
def test_labels_typed_into_picks_are_kept_and_mere_copies_are_not(run, has_labels):
    table = pd.DataFrame({"group": [1, 1, 2, 2], "candidate": list("abab"), "x": [1, 0, 0, 1]})
    (table.assign(label=[4.5, 1, 2, 3]) if has_labels else table).to_csv("own.csv", index=False)
    for _ in range(2):
        run("plan own.csv --hypotheses x --out picks.csv")
    pd.read_csv("picks.csv").assign(label=[4.5, 2]).to_csv("picks.csv", index=False)
    for command in ("plan", "ask"):
        assert "already holds answers" in run(f"{command} own.csv --hypotheses x --out picks.csv", 2)


def test_changed_units_and_an_unfilled_file_are_called_out(run, files):
    run("learn t.csv --labels l.csv --out b.json")
    files.assign(x0=files["x0"] * 100).to_csv("new.csv", index=False)
    assert "x0 lies far outside" in run("audit new.csv --belief b.json --strict", 1)
    run("ask t.csv --labels l.csv --out q.csv")
    assert "q.csv holds no answers" in run("audit t.csv --labels l.csv --labels q.csv")
