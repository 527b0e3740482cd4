import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
formula = "mode + situation + behavior"

lltm = ew.fit(data.dichotomize(), "lltm", formula)
residual = ew.fit(data.dichotomize(), "lltm", formula, item_residuals=True)
pcm = ew.fit(data, "pcm")
lpcm = ew.fit(data, "lpcm", formula)
gpcm = ew.fit(data, "gpcm")

data.answers.to_csv("answers.csv", index=False)
data.items.to_csv("items.csv")
