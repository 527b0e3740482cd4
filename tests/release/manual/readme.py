import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
ew.Workbench(data)

formula = "mode + situation + behavior"
pcm = ew.fit(data, "pcm")
lpcm = ew.fit(data, "lpcm", formula)
ew.compare(pcm, lpcm)
lpcm.predict(data.items.head(1))  # how hard would a new item like this be?
