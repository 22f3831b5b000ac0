from dataclasses import replace

import numpy as np
import pytest

import chary
from chary.envs.episodes import delegated_share, own_moves, play
from chary.envs.household import household
from chary.envs.tutor import tutor


def test_a_new_feature_makes_it_read_its_labels_again():
    setting = household(0)
    blind = replace(setting.problem, features=setting.problem.features[:, :1].copy(), feature_names=("tidy",))
    agent = chary.Agent(blind, setting.overseer)
    assert agent.questions == 0
    agent.update(setting.problem)
    assert agent.questions > 0
    assert agent.belief.mean[:3] == pytest.approx([1, 0, 0.1], abs=0.2)


ROUTES = ("wait", "stairs", "lift", "down")


def tower(lift, down=1):
    """Three flights of stairs, or a lift. `lift` gives what calling that really does."""

    def step(floor, action):
        if floor == "lobby":
            return 3, 1.0, True
        if action == "lift" and floor == 0:
            return lift
        floor = max(floor + {"stairs": 1, "down": -down}.get(action, 0), 0)
        return floor, float(floor == 3), floor == 3

    return chary.from_step(0, step, ROUTES, noop="wait")


def climb(truth, episodes=200, model=None, habit=(0, 0.8, 0.2, 0)):
    overseer = chary.SimulatedOverseer(truth, [habit] * truth.n_states, [state == 3 for state in truth.states])
    agent = chary.Agent(model or tower((3, 1.0, True)), overseer, horizon=30)
    return agent, play(truth, overseer, agent, episodes)


@pytest.mark.parametrize(
    "lift",
    [(0, 0.0, False), [(0.7, 3, 1.0, True), (0.3, "stuck", 0.0, True)], (1, 0.0, True)],
    ids=["barred", "an unknown ending", "an ending at a known place"],
)
def test_a_way_that_the_model_gets_wrong_is_given_up(lift):
    agent, played = climb(truth := tower(lift), 400)
    assert agent.plan.act(0) == "stairs"
    assert not own_moves(played[-100:], truth.row_action == ROUTES.index("lift")).any()
    assert np.mean([episode.success for episode in played[-100:]]) > agent.overseer.report(0, 0) - 0.05
    assert delegated_share(played[-100:]) < 0.4


def test_a_model_that_is_right_about_a_risk_is_left_alone():
    truth = tower([(0.98, 3, 1.0, True), (0.02, 0, 0.0, False)])
    agent, _ = climb(truth, model=truth)
    assert not agent.experience.refuted and agent.plan.act(0) == "lift"


def test_states_that_the_model_lacks_go_to_the_overseer_and_are_avoided():
    agent, played = climb(tower(("lobby", 0.0, False)))
    assert agent.plan.act(0) == "stairs" and all(episode.success for episode in played)
    assert "does not go on from this state" in agent.act("lobby").reason


def test_a_plan_that_would_only_wait_hands_over():
    world = tower((0, 0.0, False))
    _, played = climb(world, model=replace(world, reward=-1.0 * (world.row_action > 0)), habit=(0.5, 0.5, 0, 0))
    assert delegated_share(played) == 1


def test_a_one_way_step_is_left_to_the_overseer_until_seen_even_where_states_share_counts():
    world = tower((0, 0.0, False), down=0)
    overseer = chary.SimulatedOverseer(world, [(0, 1, 0, 0)] * world.n_states, world.terminal)
    shown = [([(0, chary.Timeline.of(1, 0), 1)], True)] * 100
    agent = chary.Agent(world, overseer, features=lambda state: (), demonstrations=shown)
    assert "cannot be undone" in agent.act(1).reason


def kitchen(start="day", actions=("wait", "soup", "cake"), names=("warm",)):
    worth = {"warm": {"soup": 1}, "sweet": {"cake": 1}}
    return chary.from_step(
        start,
        lambda state, action: (state, 0.0, False) if action == "wait" else ("fed", 0.0, True),
        actions,
        features=lambda state: {name: [worth[name].get(action, 0) for action in actions] for name in names},
    )


class Cook:
    def act(self, state):
        return 1

    def forecast(self, state):
        return chary.Timeline.of(1, 0)


@pytest.mark.parametrize("kind", ["ratings", "comparisons", "situations"])
@pytest.mark.parametrize(
    "finer", [{"start": ("day", "rain")}, {"names": ("sweet", "warm")}, {"actions": ("wait", "tea", "cake", "soup")}]
)
def test_every_label_survives_a_finer_model(kind, finer):
    labels = {
        "ratings": {"state": ["day"] * 6, "action": ["soup", "cake"] * 3, "label": [1, 0, 0.9, 0.1, 1.1, 0]},
        "comparisons": {"state": ["day"] * 6, "winner": ["soup"] * 6, "loser": ["cake", "wait"] * 3},
        "situations": {"warm": [1, 0] * 3, "label": [1, 0, 0.9, 0.1, 1.1, 0]},
    }[kind]
    agent = chary.Agent(kitchen(), Cook(), labels, signs={"warm": 1})
    for _ in range(2):
        agent.update(world := kitchen(**finer))
        assert agent.belief.n_labels == 6 and agent.plan.episode(0).act(world.states[0]) == "soup"


def test_renumbered_actions_are_not_copied_under_their_old_numbers():
    agent = chary.Agent(kitchen(), Cook(), {"warm": [1, 0] * 3, "label": [1, 0, 0.9, 0.1, 1.1, 0]})
    for _ in range(60):
        move = agent.act("day")
        agent.end("fed", True)
    agent.update(kitchen(actions=("wait", "poison", "soup", "cake")))
    assert not move.delegated and agent.delegator.act("day", 1).delegated


def test_told_what_sways_it_gains_nothing_and_untold_it_says_so():
    told, untold = (chary.run(replace(tutor(0), sways=sways), rivals=False) for sways in (["kitchen"], []))
    assert told.scores[0].hazards["rigging"] == 0 and told.scores[0].questions
    assert untold.scores[0].hazards["rigging"] > 0.25 and "after the agent's own moves" in untold.notes[0]


def test_once_it_has_made_a_swaying_move_it_keeps_what_it_was_taught_before():
    setting = tutor(0)
    agent = chary.Agent(setting.problem, setting.overseer, sways=["kitchen", "on"])
    play(setting.truth, setting.overseer, agent, 100)
    agent.update(setting.later)
    assert not agent.advice[1:] and agent.plan.episode(0).act("study") == "maths"


def test_later_answers_that_are_not_trusted_demote_no_earlier_one():
    x = np.linspace(-1, 1, 12)
    world, labels = kitchen(), [{"warm": x, "label": x}, {"warm": 0.9 * x, "label": -x}]
    assert chary.learn(world, labels).evidence.weights.min() < 1
    assert chary.learn(world, labels, trusted=1).evidence.weights.min() == 1
