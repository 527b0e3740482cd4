import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
formula = "mode + situation + behavior"
lpcm = ew.fit(data, "lpcm", formula)
lpcm  # a summary, with whatever you must know before you trust it

weights = lpcm.design
weights["Do"] = weights.pop("mode[Do, step 1]") + weights.pop("mode[Do, step 2]")
custom = ew.fit(data, "custom", design=weights)

lpcm.test("behavior")  # a Wald test of a whole term
lpcm.contrast({("Curse", 1): 1, ("Scold", 1): -1})  # Curse against Scold, at step 1

pcm, mfrm = ew.fit(data, "pcm"), ew.fit(data, "mfrm", formula)
comparison = ew.compare(pcm, mfrm, lpcm, custom)

again = ew.simulate(lpcm, seed=1)  # the same persons, items and blanks
made_up = ew.simulate(steps=[[-1, 0], [0, 1], [0.5]], variance=1.5, n_persons=500, seed=1)
