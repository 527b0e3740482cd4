import eirm_widgets as ew

data = ew.load_dataset("verbal_aggression")
data = ew.Responses(data.answers, data.items, data.persons.assign(anger=data.persons["anger"] - 20))

latent = ew.fit(data, "lpcm", "mode + situation + behavior", persons="anger + gender")
latent.effects.query("kind == 'person'")
latent.test("anger")
latent.variance  # of what the regression leaves

by_item = ew.fit(data, "pcm", dif="gender:item")
by_item.test("gender:item")  # is any item shifted?
ew.dif_table(by_item)  # shifts, sizes, Holm's adjusted p, and the difference in mean

by_property = ew.fit(data, "pcm", dif="gender:(mode + behavior)")
ew.compare(ew.fit(data, "pcm", persons="gender"), by_property, by_item)

names = data.items.index
suspects = data.items.assign(shout=1 * (names == "S2WantShout"), curse=1 * (names == "S2DoCurse"))
ew.dif_table(ew.fit(data.with_items(suspects), "pcm", dif="gender:(shout + curse)"))

table = ew.load_dataset("writing_ratings").answers.reset_index()  # person, rater, k1 … k5
marks = ew.Responses.from_long(table, person="person", facets="rater")

rated = ew.fit(marks, "pcm")
rated.effects.query("kind == 'facet'")  # every rater, with a standard error
rated.contrast({"db01": 1, "db31": -1})
ew.rater_fit(rated)  # infit and outfit
rated.scores(method="wle")  # a row for each person, corrected for their raters
ew.compare(ew.fit(marks, "pcm", facets=()), rated, names=["alike", "severities"])

own = ew.fit(data.dichotomize(), "lltm", "mode + situation + behavior", random_weights="mode")
own.weight_covariance  # of θ and the weight
own.weight_correlation
ew.compare(ew.fit(own.data, "lltm", own.formula), own)  # a boundary test

women = data.persons["gender"] == "F"
old_items = data.items.index[:18]
bank = ew.fit(ew.Responses(data.answers.loc[women, old_items]), "pcm").steps

men = ew.Responses(data.answers[~women], categories=[0, 1, 2])
linked = ew.fit(men, "pcm", anchors=bank)
linked.contrast({"Intercept": 1})  # the new group's mean, on the bank's scale
linked.steps.tail(12)  # six new items, on the bank's scale
