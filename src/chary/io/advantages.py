"""Which of a trainer's logged columns made up the reward, and with what weights. Its advantages give that away."""

import numpy as np
from scipy import sparse

EXPLAINED = 0.95  # The weights must account for this share of the advantages, and no others may: our own choice.
NEGLIGIBLE = 1e-3  # Of the largest part


def reward_weights(parts: np.ndarray, advantages: np.ndarray, groups: np.ndarray) -> np.ndarray | None:
    """[C], up to a common factor; or None if parts [n,C] do not settle them. `groups` [n] are numbered from 0.

    Within a group, advantages are in proportion to the reward less its mean, however the trainer scales them.
    """
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    parts, advantages = np.nan_to_num(parts), np.nan_to_num(advantages)
    centred = parts - (members @ parts / members.sum(axis=1)[:, None])[groups]
    units = np.linalg.norm(centred, axis=0)
    varies = units > 1e-9 * np.linalg.norm(parts, axis=0)
    if not varies.any():
        return None
    x = centred[:, varies] / units[varies]
    spectrum, axes = np.linalg.eigh(x.T @ x)
    whitening = axes[:, spectrum > 1e-9] / np.sqrt(spectrum[spectrum > 1e-9])
    directions = advantages / np.sqrt(np.maximum(members @ advantages**2, 1e-300))[groups]
    along = members @ (directions[:, None] * x) @ whitening
    explained, mixes = np.linalg.eigh(along.T @ along)
    if np.sum(explained >= EXPLAINED) != 1:
        return None
    shares = whitening @ mixes[:, -1] * np.sign(along.sum(axis=0) @ mixes[:, -1])
    weights = np.zeros(len(units))
    weights[varies] = np.where(np.abs(shares) > NEGLIGIBLE * np.abs(shares).max(), shares, 0) / units[varies]
    return (weights / np.abs(weights).max()).round(4)
