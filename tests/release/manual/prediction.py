import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
lpcm = ew.fit(data, "lpcm", "mode + situation + behavior")
new = {"mode": "Do", "situation": "Self", "behavior": "Curse"}

lpcm.predict(new)  # the steps, with prediction intervals
ew.design_item(lpcm, new)  # also the shares of answers and the most similar real items
ew.find_items(lpcm, target=1.0)  # the designs nearest to a difficulty
ew.ItemDesigner(lpcm)  # all of that, in a widget

import pandas as pd

effects = pd.DataFrame(
    {
        "term": ["Intercept", "format", "words"],
        "level": [None, "open", None],
        "estimate": [-0.5, 1.0, 0.02],
    }
)
model = ew.from_effects(effects, "lltm", reference={"format": "closed"}, variance=1.2)
model.predict({"format": "open", "words": 40})
