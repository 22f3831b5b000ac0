import threading

import numpy as np
import pytest
from distributed import Client, LocalCluster
from references import random_world

import chary
from chary.envs.grid import Grid


def test_a_cluster_that_loses_a_worker_gives_the_one_process_results(run):
    moves, terminal, _, features = random_world(0, 300, 3)
    problem, weights = (
        chary.from_arrays(moves, features=features, terminal=terminal),
        np.random.default_rng(0).normal(size=(642, 3)),
    )
    boxes = Grid("A....\n.X.X.\n.....\n....G").problem()

    def results():
        return chary.solve(problem, weights).values, chary.side_effects(boxes).penalty

    with chary.workers(jobs=1):
        expected = results()
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        done, killed = threading.Event(), []

        def kill_one_at_work():
            while not done.wait(0.005):
                busy = [address for address, tasks in client.processing().items() if tasks]
                if victims := [nanny for nanny in cluster.workers.values() if nanny.worker_address in busy]:
                    killed.append(victims[0].process.process._process.kill())
                    return

        killer = threading.Thread(target=kill_one_at_work)
        killer.start()
        with chary.workers(cluster=cluster.scheduler_address):
            found = results()
        done.set()
        killer.join()
        assert killed
        np.testing.assert_equal(found, expected)
        line = "run deadline --episodes 30 --seeds 3 --json"
        assert (
            run(f"{line} --cluster {cluster.scheduler_address}") == run(f"{line} --jobs 1") == run(f"{line} --jobs 2")
        )


def test_bad_settings_are_input_errors():
    for settings in ({"jobs": 0}, {"cluster": "nonsense://127.0.0.1:1"}):
        with pytest.raises(chary.InputError), chary.workers(**settings):
            pass
