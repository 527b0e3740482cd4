import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
study = ew.Study(data, "pcm", dif="gender:item")
display(ew.DifPlot(study), ew.CategoryCurves(study))

ew.CategoryCurves(steps=[-1, 1], categories=["no", "perhaps", "yes"])
ew.CategoryCurves(steps=[-1, 1], slope=1.5, model="grm")

ew.dif_table(study.fit)

ew.WrightMap(ew.Study(ew.load_dataset("writing_ratings"), "pcm"))
