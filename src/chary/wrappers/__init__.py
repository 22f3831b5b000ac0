"""Gymnasium wrappers, to train any agent under a guard. Wrap single environments, before vectorising."""

from chary.problems.sources import registry as registry
from chary.wrappers.cautious import CautiousReward
from chary.wrappers.delegation import Delegation
from chary.wrappers.guarded import EpisodeGuard
from chary.wrappers.impact import ImpactPenalty

__all__ = ["CautiousReward", "Delegation", "EpisodeGuard", "ImpactPenalty"]
