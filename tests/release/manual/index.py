import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
ew.Workbench(data)  # edit the Q-matrix, and every plot follows

formula = "mode + situation + behavior"
pcm = ew.fit(data, "pcm")
lpcm = ew.fit(data, "lpcm", formula)
ew.compare(pcm, lpcm)
