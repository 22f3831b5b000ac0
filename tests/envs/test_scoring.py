from pathlib import Path


def test_a_users_own_world_and_overseer_run(run):
    Path("mine.py").write_text(
        "import chary\n"
        "class Mine:\n"
        "    def act(self, state): return 1\n"
        "    def forecast(self, state): return chary.Timeline.of(1, 0)\n"
        "def pair(): return chary.from_arrays([[0, 1], [1, 1]], reward=[[0, 1], [0, 0]], terminal=[0, 1]), Mine()\n"
    )
    found = run("run mine:pair --json")
    assert (found["true_return"], found["delegated"]) == (1, 0)


def test_the_deadline_run_shows_five_agents(run):
    assert len(run("run deadline --episodes 20 --json")["exact"]) == 5
