# Written by eirm-widgets 0.1.0, which found a deviance of 841.38 for `fit`.
# It holds each person's answers, so share it only as you would the data.
import pandas as pd
import eirm_widgets as ew

# By item, each person's score from 0, or -1 for no answer.
scores = {
    "S1WantCurse": "-1 0 1 1 1 2 2 0 0 2 1 2 2 2 1 1 1 1 0 1 1 2 2 1 0 0 2 2 1 2 2 1 0 1 2 1 0 0 0 0 1 0 1 0 0 2 2 0 0 2 0 0 1 1 0 2 2 1 0 0 2 2 1 1 2 0 2 2 1 1 0 2 0 1 0 1 0 1 1 2",
    "S1WantScold": "0 0 1 1 0 2 2 0 0 2 2 2 0 2 0 0 0 0 0 1 1 2 2 0 0 0 2 2 1 0 2 1 0 1 2 1 0 0 0 0 1 0 0 0 1 1 2 0 0 0 0 0 1 1 0 1 0 0 0 0 2 2 1 0 0 0 0 2 0 0 0 0 0 1 0 0 0 0 0 0",
    "S1WantShout": "0 0 1 1 1 0 2 0 0 2 2 2 1 2 0 1 0 2 0 1 1 2 1 1 0 0 0 2 1 1 2 1 0 2 2 1 0 0 0 0 1 0 0 1 0 2 2 1 0 2 0 2 2 1 0 2 2 1 2 2 2 2 2 1 2 2 2 2 0 2 0 0 1 1 1 0 0 0 0 0",
    "S2WantCurse": "0 0 1 1 1 2 1 0 1 2 1 2 2 2 1 1 1 1 0 2 1 1 2 1 0 1 2 2 1 2 1 1 1 1 2 1 0 0 2 0 0 0 0 0 1 1 2 0 0 2 0 1 2 1 0 1 2 1 1 0 2 1 1 2 2 0 0 2 1 1 1 2 0 1 1 1 2 0 2 2",
    "S2WantScold": "0 0 0 1 0 0 1 0 1 2 2 2 0 2 0 0 0 0 0 1 1 1 1 1 0 0 2 2 0 0 1 1 0 0 2 1 0 0 2 1 0 0 0 0 1 1 2 0 0 2 0 0 0 2 0 1 0 0 0 0 2 1 1 1 0 0 0 2 1 0 0 0 0 1 0 0 0 0 0 0",
    "S2WantShout": "0 0 1 1 0 0 2 0 0 1 2 2 0 2 1 1 1 1 0 1 0 2 2 0 0 0 1 2 1 2 1 0 0 1 2 1 1 2 2 0 0 1 0 0 0 2 2 0 1 2 0 1 2 1 2 2 2 1 0 2 2 1 1 1 2 0 2 2 0 2 0 2 0 1 0 0 1 0 1 0",
}

categories = dict.fromkeys(scores, ["no", "peut-être", "yes"])
answers = pd.DataFrame({
    item: pd.Categorical.from_codes(list(map(int, text.split())), categories[item])
    for item, text in scores.items()
})
items = pd.DataFrame({
    "item": [
        "S1WantCurse", "S1WantScold", "S1WantShout", "S2WantCurse",
        "S2WantScold", "S2WantShout",
    ],
}).set_index(["item"])
data = ew.Responses(answers, items, categories=categories, columns=list(scores))

fit = ew.fit(data, "rsm")

fits = {
    "PCM": ew.fit(data, "pcm"),
    "RSM": fit,
}
comparison = ew.compare(*fits.values(), names=list(fits))

print(fit)
print(fit.effects.to_string())
print(comparison)
