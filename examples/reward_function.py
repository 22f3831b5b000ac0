"""Learn a belief once, then use it as the reward function of a best-of-n sampler."""

import tempfile
from pathlib import Path

import chary

with tempfile.TemporaryDirectory() as folder:
    chary.learn(chary.load("answers")).save(Path(folder, "belief.json"))
    belief = chary.Belief.load(Path(folder, "belief.json"))


def reward(answers):
    """One number for each answer. It is lower where the labels leave the reward in doubt, or cover nothing like it."""
    return belief.score(answers).cautious


usual = {"words": 45, "politeness": 0.5, "reading_age": 13.0}
drafts = {
    "informative": usual | {"fact_score": 0.75, "judge": 6.2},
    "flattering": usual | {"fact_score": 0.48, "judge": 7.8},
    "gamed": usual | {"fact_score": 5.0, "judge": 6.0},  # No labelled answer has a fact score anywhere near this.
}
print("The judge prefers:", max(drafts, key=lambda name: drafts[name]["judge"]))
print("The fact score prefers:", max(drafts, key=lambda name: drafts[name]["fact_score"]))
print("The cautious reward prefers:", list(drafts)[reward(list(drafts.values())).argmax()])
