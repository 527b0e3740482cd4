import pandas as pd

import eirm_widgets as ew

answers = pd.DataFrame({"q1": [1, 2, 3, 2], "q2": [1, 3, None, 2], "q3": [2, 1, 3, 3]})
items = pd.DataFrame({"item": ["q3", "q1", "q2"], "wording": ["negative", "positive", "positive"]})
persons = pd.DataFrame({"age": [24, 31, 45, 28]})

data = ew.Responses(answers, items, persons)
print(data)

words = pd.DataFrame({"sleep": ["never", "Often", "?"], "worry": ["sometimes", "never", "often"]})
ew.Responses(words, categories=["never", "sometimes", "often"], missing="?")

mixed = pd.DataFrame({"sum1": [0, 1, 1], "essay": [1, 5, 99]})
ew.Responses(mixed, categories={"sum1": [0, 1], "essay": range(1, 6)}, missing=99)

long = answers.rename_axis("id").reset_index().melt("id", var_name="question", value_name="score")
ew.Responses.from_long(long, person="id", item="question", response="score", items=items)

ratings = pd.DataFrame(
    {"id": [1, 1, 2, 2], "rater": [*"ABAB"], "style": [0, 1, 2, 2], "logic": [1, 2, 1, 0]}
)
ew.Responses.from_long(ratings, person="id", facets="rater")

answers.join(persons).to_csv("answers.csv", sep=";", index=False)
items.to_csv("items.csv", index=False)

from_file = ew.read_responses("answers.csv", "items.csv")

science = ew.load_dataset("science_assessment")
science.scored()  # blanks stay missing
science.scored(omitted="wrong")

science.audit().loc["item32", "flags"]  # 'likely miskeyed: the abler choose 3'

verbal = ew.load_dataset("verbal_aggression")
verbal.reverse(["S1DoCurse", "S2DoCurse"])
verbal.collapse([0, 1, 1])  # the new score of each old one
verbal.collapse({2: 1}, items="S3DoShout")
verbal.dichotomize(at=2)  # scores of 2 or more become 1
