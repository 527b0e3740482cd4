import eirm_widgets as ew

data = ew.load_dataset("conspiracist_beliefs")
pcm = ew.fit(data, "pcm")

pcm.scores(method="wle")
ew.reliability(pcm)
ew.item_fit(pcm)
ew.WrightMap(ew.Study(data, "pcm"))
