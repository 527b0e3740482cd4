"""The simulated science test in the homework of lessons 06 to 08."""

from itertools import product

import numpy as np
import pandas as pd

TASK_FORMULA = "context + support + demand"
TASK_LEVELS = {
    "context": ["Familiar", "Novel"],
    "support": ["Guided", "Open"],
    "demand": ["Describe", "Explain", "Predict"],
}
TASK_STORY = (
    "These are simulated scores, from 0 to 2, on 24 science tasks. The tasks differ in `context` "
    "(Familiar, Novel), `support` (Guided, Open) and `demand` (Describe, Explain, Predict). "
)


def science_tasks() -> pd.DataFrame:
    """Two tasks for each combination of the properties."""
    names = pd.Index([f"T{number}" for number in range(1, 25)], name="item")
    table = pd.DataFrame(2 * list(product(*TASK_LEVELS.values())), names, list(TASK_LEVELS))
    return table.astype({name: pd.CategoricalDtype(each) for name, each in TASK_LEVELS.items()})


def task_locations(rng: np.random.Generator) -> np.ndarray:
    """A column of locations that the tasks' properties explain exactly."""
    coded = pd.get_dummies(science_tasks(), drop_first=True).to_numpy(float)
    locations = coded @ rng.uniform(0.2, 1.1, size=(coded.shape[1], 1))
    return locations - locations.mean()
