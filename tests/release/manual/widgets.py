import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
workbench = ew.Workbench(data)
workbench

study = ew.Study(data, "mfrm", "mode + situation")
display(ew.QMatrixEditor(study), ew.CategoryCurves(study))

ew.Workbench(data, models=["pcm", "gpcm"], selector=["choice", "deviance"], more=[])

from eirm_widgets.analysis import edits

study.edit(edits.set_cell, "S1DoCurse", "mode", "Want")
study.undo()  # also redo() and reset()

with study.hold_trait_notifications():  # one refit, one step of undo, one redraw
    study.model = "lrsm"
    study.edit(edits.add_interaction, ["mode", "step"])

study = ew.Study(data, persons="anger * gender", dif="gender:mode + gender:behavior")
ew.ModelSelector(study, controls=["persons", "dif", "deviance"])
