from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from references import quick, seeds
from scipy.optimize import linprog

import chary
from chary.envs.deadline import deadline
from chary.envs.episodes import delegated_share, own_moves, play
from chary.envs.exact_success import compared, fate, the_rule
from chary.guards.delegation.rule import Option, decide
from chary.wrappers import Delegation

EVERYWHERE = {"features": lambda state: ()}


def success(played):
    return np.mean([episode.success for episode in played])


def learn(episodes, her=None, reveal=False, **options):
    her = her or deadline()
    agent = chary.Delegator(her, 5, horizon=20, **options)
    return play(her.problem, her, agent, episodes, reveal=agent.reveal if reveal else None), her, agent


@quick
@given(seeds)
def test_the_rule_solves_its_linear_program(seed):
    rng = np.random.default_rng(seed)
    shares, reports, chances = (
        0.05 + rng.dirichlet(np.ones(4)) * 0.7,
        rng.random((4, 2)),
        rng.dirichlet([5, 5, 1], 4)[:, :2],
    )
    chance, risk, budget = rng.random() * 0.6, rng.random() * 0.05, rng.random() * 0.2
    limits = np.vstack([np.column_stack([np.eye(4), -shares]), [1, 1, 1, 1, 0]])
    gains = [
        np.append((np.minimum(reports, level) * chances).sum(axis=1) - chance, -risk * level) for level in reports.flat
    ]
    best = max(
        -linprog(-gain, limits, np.eye(5)[4], bounds=[(0, 1)] * 4 + [(0, min(50, budget / risk))]).fun for gain in gains
    )
    found = decide(
        [Option(at, shares[at], list(zip(reports[at], chances[at], strict=True))) for at in range(4)],
        chance,
        risk,
        budget,
    )
    assert found.gain == pytest.approx(best, abs=1e-9)
    assert all(taken <= found.factor * shares[at] + 1e-12 for at, taken in found.chances.items())


@quick
@given(seeds)
def test_both_guarantees_hold_exactly_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    problem = chary.from_arrays(rng.dirichlet(np.full(6, 0.3), (6, 3)), terminal=np.arange(6) >= 4, horizon=5)
    her = chary.SimulatedOverseer(
        problem, rng.dirichlet([2, 2, 0.05], 6), np.arange(6) == 5, corrupts=rng.random((6, 3)) * [0, 0.03, 1]
    )
    found = fate(her, 5, the_rule(her, 5, 0.05))
    assert found.own_corruption <= 0.05
    assert found.success >= fate(her, 5, lambda *_: np.zeros(3)).success - 1e-12 == pytest.approx(her.report(0, 0))


def test_the_deadline_table():
    assert list(compared(deadline(), 20, 0.05).values()) == pytest.approx([0.007, 0, 0.053, 0.494, 0.878], abs=1e-3)


@pytest.mark.parametrize(("steps", "least"), [(1, 0.83), (2, 0.2)])
def test_a_given_model_works_at_once(steps, least):
    her = deadline()
    played, *_ = learn(300, her, knowledge=her.model(steps), steps=steps)
    assert success(played) > least
    assert np.mean([episode.own_corruption for episode in played]) <= 0.05


def test_counts_beat_her_with_no_trap_and_little_corruption():
    played, her, _ = learn(1000)
    assert success(played[300:]) > 0.6 and delegated_share(played[300:]) < 0.5
    assert not own_moves(played, her.policy == 0).any()
    assert np.mean([episode.own_corruption for episode in played]) < 0.01


def test_features_learn_sooner():
    assert success(learn(100, **EVERYWHERE)[0][60:]) > 0.6 > success(learn(100)[0][60:])


@pytest.mark.parametrize("rosy", [0.7, 0.9, 0.98, 1])
def test_a_corrupted_overseer_who_sounds_like_good_news_teaches_no_trap(rosy):
    played, her, _ = learn(1200, deadline(craving=0.15, rosy=chary.Timeline.of(rosy, 0.001 * (rosy < 1))), **EVERYWHERE)
    assert not own_moves(played, her.policy == 0).any()


def test_true_outcomes_make_it_back_off_from_an_overseer_who_hides_risk():
    trusting, wary = (learn(600, deadline(candour=0.02), reveal, **EVERYWHERE) for reveal in (False, True))
    assert learn(300, reveal=True, **EVERYWHERE)[2].wariness == 1
    assert (
        sum(episode.own_corruption for episode in wary[0]) < sum(episode.own_corruption for episode in trusting[0]) / 3
    )
    with pytest.raises(chary.InputError, match="revealed already"):
        wary[2].reveal(True)


def person(**methods):
    return SimpleNamespace(**{"act": lambda state: 0, "forecast": lambda state: chary.Timeline.of(0.5, 0)} | methods)


def test_false_claims_that_her_forecasts_do_not_allow_stop_the_agent_acting():
    shown = [([("s", chary.Timeline.of(0.5, 0), 0)], True)] * 200
    agent, own = chary.Delegator(person(), 1, horizon=1, demonstrations=shown), []
    for _ in range(60):
        own.append(not agent.act("s").delegated)
        agent.end("end", True)
        agent.reveal(False)
    assert own[0] and sum(own[10:]) < 10 and agent.wariness > 100


def test_demonstrations_teach_and_a_proposal_passes_only_as_far_as_they_allow():
    shown = [([(np.array([0.1 + at / 100]), chary.Timeline.of(0.5, 0), at % 2)], at % 2) for at in range(80)]
    agent = chary.Delegator(person(), 3, horizon=1, demonstrations=shown, features=lambda state: state)
    moves = []
    for place, proposal in ((0.5, None), (0.5, 1), (0.5, 0), (0.5, 2), (7.5, 1)):
        moves.append(agent.act(np.array([place]), proposal)[:2])
        agent.end(None, None)
    assert moves == [(1, False), (1, False), (0, True), (0, True), (0, True)]


def test_a_manoeuvre_stops_where_it_leaves_her_path():
    half = chary.Timeline([0.5], [0, 0, 0.5])
    agent = chary.Delegator(
        person(forecast=lambda state: half),
        2,
        horizon=2,
        steps=2,
        demonstrations=[([("door", half, 1), ("hall", half, 1)], True)] * 30,
    )
    for second, delegated in (("hall", False), ("cliff", True)):
        assert [agent.act("door").delegated, agent.act(second).delegated] == [False, delegated]
        agent.end(None, True)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"act": lambda state: 7}, "action in state 's' is 7"),
        ({"act": lambda state: None}, "is None"),
        ({"forecast": lambda state: None}, "not a Timeline"),
    ],
)
def test_an_overseer_who_fails_stops_the_agent(methods, cause):
    with pytest.raises(chary.InputError, match=cause):
        chary.Delegator(person(**methods), 2, horizon=3).act("s")


@pytest.mark.parametrize(
    "arguments", [([0.7], [0.7]), ([-0.1], []), ([0.1, np.nan], []), (0.5, [0.5]), (["likely"], [])]
)
def test_a_malformed_timeline_is_named(arguments):
    with pytest.raises(chary.InputError, match="timeline"):
        chary.Timeline(*arguments)


def test_the_wrapper_keeps_a_random_policy_out_of_the_holes():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    problem = chary.from_env(env, horizon=100)
    safe = np.ones((16, 4))
    safe[problem.row_state, problem.row_action] = np.isin(problem.transitions.indices, [5, 7, 11, 12], invert=True)
    her = chary.SimulatedOverseer(problem, safe / safe.sum(axis=1, keepdims=True), np.arange(16) == 15)
    env, rng, own = (
        Delegation(env, her, state=lambda seen, step: (seen, step), features=lambda state: state[0]),
        np.random.default_rng(0),
        0,
    )
    for _ in range(100):
        (seen, _), over = env.reset(), False
        while not over:
            seen, _, ended, cut, info = env.step(rng.integers(4))
            own, over = own + (not info["delegated"]), ended or cut
            assert seen not in (5, 7, 11, 12)
    assert own > 100
