import eirm_widgets as ew

data = ew.load_dataset("conspiracist_beliefs")
gpcm, grm = ew.fit(data, "gpcm"), ew.fit(data, "grm")

grm.parameters  # item, parameter, estimate, se
ew.compare(ew.fit(data, "pcm"), gpcm, grm)

science = ew.load_dataset("science_assessment")
nested = ew.fit(science, "nested_2pl")  # uses the options
two = ew.fit(science.scored(), "2pl")  # right or wrong, with blanks missing
strict = ew.fit(science.scored(omitted="wrong"), "2pl")

items = science.items
items.loc["item32", "key"] = 3
rekeyed = science.with_items(items)
