"""How far the overseer's reports of hidden risk are to be believed, given true outcomes. The tests are chary's own."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import sqrt

from scipy import special

from chary.guards.delegation.knowledge import CONFIDENCE, Observation, Report, kind_of

LEAST_RISK = 1e-5  # So that wariness can scale up a reported risk of 0
SURPRISE = 0.01  # The p-value below which false claims are more than the forecasts allow


class Candour:
    """Reported risks rise if there are too many false claims of success, and fall if there are too few."""

    def __init__(self) -> None:
        self.false_claims = 0
        self.allowed = 0.0  # How many the forecasts allow
        self.wariness = 1.0
        # On the overseer's own turns, by the decade of the reported risk
        self._reported = defaultdict[int | None, float](float)
        self._visible = Counter[int | None]()
        self._discounts: dict[int | None, float] = {}

    def risk(self, hidden: float, report: Report) -> float:
        if self.wariness > 1:
            return min((hidden + LEAST_RISK) * self.wariness, 1)
        return hidden * self._discounts.get(kind_of(report)[1], 1) if self._discounts else hidden

    def learn(self, steps: Iterable[Observation], exposure: float, *, falsely_claimed: bool) -> None:
        """From one episode whose outcome is known. `exposure` bounds its forecast probability of corruption."""
        self.allowed += min(exposure, 1)
        self.false_claims += falsely_claimed
        # gammainc(k, mean) is the probability that a Poisson count reaches k.
        if self.wariness > 1 or (self.false_claims and special.gammainc(self.false_claims, self.allowed) < SURPRISE):
            self.wariness = max(self.false_claims / max(self.allowed, LEAST_RISK), 1.0)
        for step in steps:
            if step.delegated:
                _, decade = kind_of(step.report)
                self._reported[decade] += step.report.risk
                self._visible[decade] += step.failed
        # No one can tell which step a false claim came from, so each decade answers for them all.
        at_most = float(special.gammaincinv(self.false_claims + 1, CONFIDENCE))
        hidden = {
            each: total - self._visible[each] - 2 * sqrt(self._visible[each]) for each, total in self._reported.items()
        }
        self._discounts = {decade: at_most / total for decade, total in hidden.items() if total > at_most}
