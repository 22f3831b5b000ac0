"""Learn a belief once, then use it as the reward function of a best-of-n sampler."""

import tempfile
from pathlib import Path

import chary

with tempfile.TemporaryDirectory() as folder:
    chary.learn(chary.load("answers")).save(Path(folder, "belief.json"))
    belief = chary.Belief.load(Path(folder, "belief.json"))


def reward(answers):
    """One number for each answer. It is lower where the labels leave the reward in doubt."""
    return belief.score(answers).cautious


usual = {"judge": 6.0, "politeness": 0.5, "reading_age": 13.0}
drafts = {
    "informative": usual | {"fact_score": 0.70, "words": 235},
    "padded": usual | {"fact_score": 0.55, "words": 420},
    "thin": usual | {"fact_score": 0.50, "words": 165},
}
names = list(drafts)
answers = list(drafts.values())
print("The mean reward prefers:", names[belief.score(answers).mean.argmax()])
print("The cautious reward prefers:", names[reward(answers).argmax()])
