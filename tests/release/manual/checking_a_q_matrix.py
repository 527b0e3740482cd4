import eirm_widgets as ew

data = ew.load_dataset("fraction_subtraction")
lltm = ew.fit(data, "lltm", data.published_formula)

ew.search_cells(lltm)  # which cell is wrong?
ew.search_terms(lltm)  # which term is missing, or idle?
ew.cross_validate(lltm)  # will it hold for other items?
ew.shuffle_baseline(lltm)  # would any Q-matrix do as well?
ew.plan_pilot(lltm, [200, 500], replications=50)  # how large a pilot do I need?

import pandas as pd

items = pd.DataFrame({"story": [0, 1] * 8})
plan = ew.plan_pilot(
    items, [50, 500], formula="story", effects={"story": 0.7}, residual_variance=0.16
)
plan.persons_needed(0.8)
