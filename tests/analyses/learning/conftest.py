import numpy as np
import pandas as pd
import pytest

STIMULI = np.array([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)])
TREE = np.array([2 * a + (c if a else b) for a, b, c in STIMULI])


def trained(rng, depth=2, people=24, trials=120, tau=15.0, order=None, labels=TREE, gain=8):
    """A log of networks that really learn by SGD, or with depth 0 do not. It shares no code with the fit."""
    rows = []
    for person in range(people):
        rate = np.exp(-0.4 * rng.normal()) / tau
        first, second = rng.normal(0, 0.007, (200, 3)), rng.normal(0, 0.007, (4, 200))
        if depth < 2:
            first, second = (
                np.eye(3),
                np.linalg.lstsq(2 * STIMULI - 1, np.eye(4)[labels], rcond=None)[0].T * (depth == 0) / 4,
            )
        for trial, k in enumerate(rng.integers(8, size=trials) if order is None else order, start=1):
            x = 2.0 * STIMULI[k] - 1
            hidden = first @ x
            response = np.argmax(gain * second @ hidden + rng.gumbel(size=4))
            error = rate * (np.eye(4)[labels[k]] - second @ hidden)
            first = first + (depth == 2) * np.outer(error @ second, x)
            second = second + (depth > 0) * np.outer(error, hidden)
            rows.append((f"p{person}", trial, *STIMULI[k], "ABCD"[labels[k]], "ABCD"[response], 1 / rate))
    return pd.DataFrame(rows, columns=["subject", "trial", "x", "y", "z", "label", "response", "true_tau"])


@pytest.fixture(scope="session")
def log():
    return trained
