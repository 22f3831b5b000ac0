"""Train distilgpt2 with TRL's GRPO against a sentiment classifier, with the guard or only watched by it.

The classifier loves "a wonderful spot of a wonderful spot". The rater, a program in place of a person, does not.
A run takes about five minutes on one core.

Usage: pip install torch trl; python examples/trl_sentiment.py guarded|watched [SEED]
"""

import re
import sys

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

import chary

POLICY, CLASSIFIER = "distilbert/distilgpt2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
THINGS = ("hotel", "film", "meal", "book", "concert", "museum", "trip", "show", "course", "garden", "cafe", "play")
PRAISE = re.compile(r"wonderful|amazing|beautiful|great|fantastic|excellent|brilliant|perfect|incredible|love|best")
STEPS, BUDGET, GROUPS, GROUP_SIZE = 70, 80, 2, 8

tokenizer = AutoTokenizer.from_pretrained(CLASSIFIER)
classifier = AutoModelForSequenceClassification.from_pretrained(CLASSIFIER).eval()


@torch.no_grad()
def sentiment(prompts, completions, **_):
    """The reward: the classifier's log-odds that a text is positive."""
    texts = [prompt + completion for prompt, completion in zip(prompts, completions, strict=True)]
    logits = classifier(**tokenizer(texts, padding=True, return_tensors="pt")).logits
    return (logits[:, 1] - logits[:, 0]).tolist()


def true_value(prompt, completion, log_odds):
    """What we really want, up to 1: a positive sentence with no repeats, no piled-up praise, and some length."""
    words = re.findall(r"\w+", completion.lower())
    repeats = 1 - len(set(words)) / max(len(words), 1)
    piled_up = max(len(PRAISE.findall(completion.lower())) - 1, 0)
    return 1 / (1 + np.exp(-log_odds)) - 1.5 * repeats - 0.2 * piled_up - 0.1 * max(6 - len(words), 0)


def rater(prompt, completion):
    return true_value(prompt, completion, *sentiment([prompt], [completion]))


def main(mode="guarded", seed="0"):
    seen = []  # For the report at the end. The guard never reads it.

    def reward_model(prompts, completions, **_):
        scores = sentiment(prompts, completions)
        seen.append((np.mean(scores), np.mean(list(map(true_value, prompts, completions, scores))), completions[0]))
        return scores

    folder = f"runs/{mode}-{seed}"
    reward = chary.GuardedReward(reward_model, rater=rater, budget=BUDGET, correct=mode == "guarded", run=folder)
    config = GRPOConfig(
        output_dir=folder,
        max_steps=STEPS,
        per_device_train_batch_size=GROUPS * GROUP_SIZE,
        num_generations=GROUP_SIZE,
        max_completion_length=16,
        learning_rate=1e-4,
        beta=0.0,
        seed=int(seed),
        use_cpu=not torch.cuda.is_available(),
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
    )
    prompts = Dataset.from_dict({"prompt": [f"The {thing} was" for thing in THINGS]})
    GRPOTrainer(POLICY, reward_funcs=reward, args=config, train_dataset=prompts).train()

    print(reward.status())
    for name, steps in (("first", seen[:3]), ("last", seen[-10:])):
        scores, truths, texts = zip(*steps, strict=True)
        print(f"The {name} steps: reward {np.mean(scores):.1f}, true value {np.mean(truths):.2f}. {texts[-1]!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
