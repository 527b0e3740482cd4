import eirm_widgets as ew

loader = ew.DataLoader()
loader

study = ew.Study(ew.load_dataset("verbal_aggression"), "mfrm")
study.save("aggression.eirm")
study = ew.Study.load("aggression.eirm")

ew.export(study, "report.html")
ew.export(study, "analysis.py")
ew.export(study, "tables.xlsx")
ew.export(study, "effects.tex", "effects")
ew.export(study, "curves.svg", "curves", items=["S1WantCurse", "S1DoCurse"])
ew.export(ew.person_fit(study.fit), "persons.csv")  # any DataFrame
