import socket
import threading

import numpy as np
import pytest
from distributed import Client, LocalCluster
from references import random_world

import chary
from chary.envs.grid import Grid

POLL_SECONDS = 0.005  # Short, so that a worker is caught in the middle of a task


def kill_one_at_work(cluster, client, done, killed):
    """Kill the first of the cluster's workers that has a task, and add its address to `killed`."""
    while not done.wait(POLL_SECONDS):
        busy = [address for address, tasks in client.processing().items() if tasks]
        for nanny in cluster.workers.values():
            if nanny.worker_address in busy:
                killed.append(nanny.worker_address)
                nanny.process.process._process.kill()
                return


def test_a_cluster_that_loses_a_worker_gives_the_one_process_results(run):
    moves, terminal, _, features = random_world(0, 300, 3)
    problem = chary.from_arrays(moves, features=features, terminal=terminal)
    weights = np.random.default_rng(0).normal(size=(642, 3))
    boxes = Grid("A....\n.X.X.\n.....\n....G").problem()

    def results():
        return chary.solve(problem, weights).values, chary.side_effects(boxes).penalty

    with chary.workers(jobs=1):
        expected = results()
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        done = threading.Event()
        killed = []
        killer = threading.Thread(target=kill_one_at_work, args=(cluster, client, done, killed))
        killer.start()
        with chary.workers(cluster=cluster.scheduler_address):
            found = results()
        done.set()
        killer.join()
        assert killed
        np.testing.assert_equal(found, expected)
        line = "run deadline --episodes 30 --seeds 3 --json"
        on_cluster = run(f"{line} --cluster {cluster.scheduler_address}")
        assert on_cluster == run(f"{line} --jobs 1") == run(f"{line} --jobs 2")


def test_zero_jobs_is_an_input_error():
    with pytest.raises(chary.InputError), chary.workers(jobs=0):
        pass


def test_a_cluster_address_of_an_unknown_scheme_is_an_input_error():
    with socket.socket() as reserved:  # So that the address is nobody else's
        reserved.bind(("127.0.0.1", 0))
        host, port = reserved.getsockname()
        with pytest.raises(chary.InputError), chary.workers(cluster=f"nonsense://{host}:{port}"):
            pass
