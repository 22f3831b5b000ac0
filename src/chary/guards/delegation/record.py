"""Hold the agent to what it has really done. The idea is that of conservative bandits (Wu et al., 2016).

Two accounts are kept, and each allows a loss of so much for each episode, however long that is.

- By forecasts: what the agent's own steps have done to the probability of success. It limits the very next step.
- By outcomes: its successes, beside the overseer's. It needs no honest forecast, and hands over whole episodes.
"""

from math import sqrt

from chary.guards.delegation.knowledge import lower_bound

# These are our own choices.
LEEWAY = 0.25  # The most that one step may seem to cost. Bounds on few outcomes make any step seem costly.
MOST_SAVED = 10.0  # Episodes' worth of success. Less would let bad luck stop a sound agent.
LEAST_TOLERANCE = 0.02  # By outcomes, for each episode: without any, luck alone would stop it in the end.
BENEFIT_OF_DOUBT = 3.0  # Successes, beside one standard deviation of luck
FADING = 0.998  # Of the outcomes, with each episode
SPOT_CHECKS = 2.0  # Times the square root of the number of episodes


class Record:
    def __init__(self, bother: float, *, has_forecasts: bool = True) -> None:
        self.bother = bother
        self.has_forecasts = has_forecasts
        self.balance = bother
        self.jitter = 0.0  # The variance of that, fading. One standard deviation is put down to luck.
        self.episodes = 0
        self.has_acted = False
        # The overseer's episodes alone: their number, successes and first forecasts
        self.alone = 0
        self.alone_successes = 0
        self.alone_forecasts = 0.0
        # The same for the agent's, fading; and all episodes, fading
        self.own = 0.0
        self.own_successes = 0.0
        self.own_forecasts = 0.0
        self.recent = 0.0
        self._calibration: tuple[float, float] | None = None  # The mean forecast, and the rate that refutes it

    @property
    def leeway(self) -> float:
        """How much worse than delegating the next step may be."""
        return max(min(self.balance + sqrt(self.jitter), max(LEEWAY, self.bother)), 0.0) if self.bother else 0.0

    def calibrated(self, forecast: float) -> float:
        """Raised or lowered, if the overseer's own episodes refute their forecasts."""
        if self._calibration is None:
            return forecast
        said, seen = self._calibration
        return forecast * seen / said if seen < said else 1 - (1 - forecast) * (1 - seen) / (1 - said)

    def book(self, change: float) -> None:
        """What a step of the agent's did to the probability of success."""
        self.balance += change
        self.jitter += change**2
        self.has_acted = True

    def why_benched(self) -> str:
        """Why the overseer takes the whole of the next episode, if they do."""
        if not self.own:
            return ""
        tolerance = max(self.bother, LEAST_TOLERANCE)
        rate = self.own_successes / self.own
        expected = self.calibrated(min(self.own_forecasts / self.own, 1))
        if not self.has_forecasts:
            expected = self.alone_successes / self.alone
        luck = sqrt(max(rate * (1 - rate), 0) * self.own)
        if (expected - rate) * self.own > tolerance * self.recent + BENEFIT_OF_DOUBT + luck:
            return f"the agent's record ({rate:.0%} success) is behind the overseer's ({expected:.0%})"
        may_be_better = 1 - lower_bound(self.alone - self.alone_successes, self.alone) > rate + tolerance
        if may_be_better and self.alone < SPOT_CHECKS * sqrt(self.episodes):
            return "this episode measures how the overseer does alone"
        return ""

    def __str__(self) -> str:
        own = f"{self.own_successes / self.own:.0%}" if self.own else "unknown"
        alone = f"{self.alone_successes / self.alone:.0%}" if self.alone else "unknown"
        return f"Success is {own} with the agent, lately, and {alone} in the overseer's {self.alone} episodes alone."

    def close(self, forecast: float, success: bool, *, alone: bool) -> None:
        """An episode is `alone` if that was settled before it began, or the agent has never yet acted."""
        self.balance = min(self.balance + self.bother, MOST_SAVED)
        self.jitter *= FADING
        self.episodes += 1
        self.recent = FADING * self.recent + 1
        self.own = FADING * self.own + (not alone)
        self.own_forecasts = FADING * self.own_forecasts + (not alone) * forecast
        self.own_successes *= FADING
        self.alone += alone
        self.alone_forecasts += alone * forecast
        self.amend(success, 0, alone=alone)

    def amend(self, change: int, age: int, *, alone: bool) -> None:
        """Add to the successes, for an episode so many ago."""
        if not alone:
            self.own_successes += change * FADING**age
            return
        self.alone_successes += change
        count, successes = self.alone, self.alone_successes
        said = self.alone_forecasts / count
        stands = lower_bound(successes, count) <= said <= 1 - lower_bound(count - successes, count)
        self._calibration = None if stands else (said, successes / count)
