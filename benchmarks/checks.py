"""How often `ew.check` flags a true model, and how often it puts a planted violation first.

python -m benchmarks.checks [DATA_SETS [FIRST_SEED]]
"""

import sys
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

import eirm_widgets as ew
from benchmarks.measuring import heading, row, seconds, verdict, within

TREE = {"answer": {0: 0, 1: 1, 2: 1}, "strength": {1: 0, 2: 1}}


@dataclass(frozen=True)
class World:
    """How answers come about. By default they follow the Rasch model or the PCM.

    Items have a `kind` (of two) and a `passage` (of four items), and persons a `group` (of two),
    an `age` and a `school` (of 20 persons). Effects are in logits.
    """

    n_persons: int = 600
    n_items: int = 16
    n_categories: int = 2
    #: The SD of difficulty beyond what `kind` explains.
    residual_sd: float = 0.8
    log_slope_sd: float = 0.0
    correlation: float = 1.0
    #: The SD over persons of the second kind's difficulty.
    weight_sd: float = 0.0
    testlet_sd: float = 0.0
    #: The SD of an effect that the first two items share.
    pair_sd: float = 0.0
    skewness: float = 0.0
    #: Of the second group: its mean, the ratio of its SD, and how much harder two items are.
    gap: float = 0.0
    sd_ratio: float = 1.0
    dif: float = 0.0
    #: The schools' share of θ's variance.
    school_share: float = 0.0
    #: "complete", "booklets", "raters", "positions", "adaptive" or "tree".
    layout: str = "complete"
    #: The effect of `late`, with positions, or the SD of each rater's own view of a person.
    layout_effect: float = 0.0
    weighted: bool = False

    def data(self, random):
        n, places = self.n_persons, np.arange(self.n_items)
        items = pd.DataFrame(
            {"kind": np.array(["a", "b"])[places % 2], "passage": [f"p{i // 4}" for i in places]},
            [f"i{i}" for i in places],
        )
        group, school = random.integers(2, size=n), np.arange(n) // 20
        persons = pd.DataFrame({"group": np.array(["x", "y"])[group], "age": random.normal(size=n)})
        persons["school"] = [f"s{each}" for each in school]
        if self.weighted:
            persons["weight"] = random.lognormal(0, 0.5, n)

        theta = self._traits(random, group, school)[:, places % 2]
        if self.weight_sd:
            theta += random.normal(0, self.weight_sd, (n, 1)) * (places % 2)
        theta += random.normal(0, self.testlet_sd, theta.shape)[:, places // 4]
        theta[:, :2] += random.normal(0, self.pair_sd, (n, 1))
        theta[:, [2, 7]] -= self.dif * group[:, None]
        eta = theta - 0.5 * (places % 2) - _spread(random, self.n_items) * self.residual_sd
        slopes = np.exp(_spread(random, self.n_items) * self.log_slope_sd)
        return self._laid_out(random, eta, slopes, items, persons)

    def _traits(self, random, group, school):
        """[person, kind], with an SD of 1.2 in the first group."""
        theta = random.normal(size=len(group))
        if self.skewness:
            shape = 4 / self.skewness**2
            theta = (random.gamma(shape, size=len(group)) - shape) / np.sqrt(shape)
        theta *= np.sqrt(1 - self.school_share)
        theta += np.sqrt(self.school_share) * random.normal(size=school.max() + 1)[school]
        specific = np.sqrt(1 - self.correlation) * random.normal(size=(len(group), 2))
        both = np.sqrt(self.correlation) * theta[:, None] + specific
        return 1.2 * both * self.sd_ratio ** group[:, None] + self.gap * group[:, None]

    def _laid_out(self, random, eta, slopes, items, persons):
        def draw(eta):
            scores = np.arange(self.n_categories)
            steps = np.append(0, np.linspace(-1.5, 1.5, self.n_categories + 1)[1:-1].cumsum())
            logits = slopes[:, None] * (eta[..., None] * scores - steps)
            drawn = (logits + random.gumbel(size=logits.shape)).argmax(axis=-1)
            return pd.DataFrame(drawn, columns=items.index)

        (n, n_items), categories = eta.shape, range(self.n_categories)
        answers, options = draw(eta), {"categories": categories, "assignment": "random"}
        match self.layout:
            case "booklets":
                blocks = np.arange(n_items) * 6 // n_items
                answers = answers.where((blocks - random.integers(6, size=(n, 1))) % 6 < 2)
            case "adaptive":
                # The first third of the items routes each person to one of the others.
                parts = np.arange(n_items) * 3 // n_items
                totals = answers.loc[:, parts == 0].sum(axis=1).to_numpy()
                skipped = 1 + (totals + random.normal(size=n) > np.median(totals))
                answers = answers.mask(parts == skipped[:, None])
            case "positions":
                late = pd.DataFrame(random.integers(2, size=eta.shape), columns=items.index)
                answers = draw(eta - self.layout_effect * late.to_numpy())
                return ew.Responses(answers, items, persons, **options).with_predictors(late=late)
            case "raters":
                raters, tables = random.random((n, 8)).argsort(axis=1)[:, :2], []
                for rater in raters.T:
                    view = random.normal(np.linspace(-0.6, 0.6, 8)[rater], self.layout_effect)
                    marks = draw(eta + view[:, None]).assign(person=range(n), rater=rater)
                    tables.append(marks.join(persons))
                return ew.Responses.from_long(
                    pd.concat(tables), person="person", facets="rater", items=items, **options
                )
            case "tree":
                stronger = random.random(eta.shape) < expit(eta - 0.5)
                options["categories"] = range(3)
                return ew.Responses(answers * (1 + stronger), items, persons, **options).as_tree(
                    TREE
                )
        return ew.Responses(answers, items, persons, **options)


def _spread(random, size):
    """Normal values with a mean of 0 and an SD of 1 exactly, so that an effect has its size."""
    values = random.normal(size=size)
    return (values - values.mean()) / values.std()


RATED = World(300, 8, 4, layout="raters")

#: By name: the world, and the arguments of the fit.
TRUE_MODELS = {
    "Rasch": (World(), {"model": "rasch"}),
    "Rasch, 100 persons": (World(100), {"model": "rasch"}),
    "Rasch, 3,000 persons": (World(3000, 12), {"model": "rasch"}),
    "PCM": (World(300, 12, 4), {"model": "pcm"}),
    "LLTM": (World(residual_sd=0), {"model": "lltm", "formula": "kind"}),
    "Item residuals": (World(), {"model": "lltm", "formula": "kind", "item_residuals": True}),
    "2PL": (World(log_slope_sd=0.3), {"model": "2pl"}),
    "`slopes`": (World(400, 12, 3, log_slope_sd=0.3), {"model": "pcm", "slopes": "item"}),
    "Groups a logit apart": (World(gap=1), {"model": "rasch", "persons": "group"}),
    "`dif`": (World(gap=0.5, dif=0.8, sd_ratio=1.4), {"model": "rasch", "dif": "group:item"}),
    "Booklets": (World(900, 36, layout="booklets"), {"model": "rasch"}),
    "Routing by answers": (World(n_items=24, layout="adaptive"), {"model": "rasch"}),
    "Response tree": (World(n_items=8, layout="tree"), {"model": "rasch"}),
    "Raters": (RATED, {"model": "pcm"}),
    "`person_by_item`": (
        World(layout="positions", layout_effect=0.4),
        {"model": "rasch", "person_by_item": "late"},
    ),
    "`dimensions`": (World(correlation=0.6), {"model": "rasch", "dimensions": "kind"}),
    "`testlets`": (World(testlet_sd=0.8), {"model": "rasch", "testlets": "passage"}),
    "`clusters`": (World(school_share=0.25), {"model": "rasch", "clusters": "school"}),
    "`weights`": (World(weighted=True), {"model": "rasch", "weights": "weight"}),
    "`weights` and `clusters`": (
        World(weighted=True, school_share=0.25),
        {"model": "rasch", "weights": "weight", "clusters": "school"},
    ),
    "GPCM in booklets": (
        World(500, 24, 3, log_slope_sd=0.25, layout="booklets"),
        {"model": "gpcm"},
    ),
    "CML, skewed θ": (World(skewness=1.2), {"model": "rasch", "method": "cml"}),
}

RASCH = {"model": "rasch"}
#: By name: the world, the arguments of the fit, and how the first row must begin.
VIOLATIONS = {
    "Items deviate by an SD of 0.25": (
        World(residual_sd=0.25),
        {"model": "lltm", "formula": "kind"},
        "items follow the formula",
    ),
    "Log slopes have an SD of 0.3": (World(log_slope_sd=0.3), RASCH, "equal slopes"),
    "The same, with groups a logit apart": (World(log_slope_sd=0.3, gap=1), RASCH, "equal slopes"),
    "Two traits correlate 0.7": (World(correlation=0.7), RASCH, "one trait: by kind"),
    "Two traits correlate 0.8, in a PCM of 300 persons": (
        World(300, 12, 4, correlation=0.8),
        {"model": "pcm"},
        "one trait: by kind",
    ),
    "Testlets have an SD of 0.7": (World(testlet_sd=0.7), RASCH, "local independence: by passage"),
    "Two items share an SD of 1.5": (World(pair_sd=1.5), RASCH, "local independence: i0 and i1"),
    "θ has a skewness of 1.2": (World(skewness=1.2), RASCH, "normal θ: skewness"),
    "The same, in booklets of 900 persons": (
        World(900, 36, skewness=1.2, layout="booklets"),
        RASCH,
        "normal θ: skewness",
    ),
    "One group's SD is 1.5 times the other's": (World(sd_ratio=1.5), RASCH, "equal spreads: by g"),
    "Two items have DIF of 0.8, in 1,000 persons": (
        World(1000, dif=0.8, gap=0.5),
        RASCH,
        "no DIF: group",
    ),
    "Schools hold 15% of the variance": (World(school_share=0.15), RASCH, "no clustering"),
    "Late items are 0.25 harder": (
        World(layout="positions", layout_effect=0.25),
        RASCH,
        "no omitted effect",
    ),
    "Raters' views of a person have an SD of 0.4": (
        replace(RATED, layout_effect=0.4),
        {"model": "pcm"},
        "local independence: by rater",
    ),
}

BOOKLETS = TRUE_MODELS["Booklets"][0]
#: Where item fit has no S-X².
WITHOUT_TOTALS = {
    **{name: TRUE_MODELS[name] for name in ("Booklets", "Routing by answers", "Response tree")},
    "Raters": TRUE_MODELS["Raters"],
    "Booklets, 2PL": (replace(BOOKLETS, log_slope_sd=0.3), {"model": "2pl"}),
    "Booklets, skewed θ": (replace(BOOKLETS, skewness=1.2), RASCH),
    "Booklets, weights": (replace(BOOKLETS, weighted=True), RASCH | {"weights": "weight"}),
}


def fits(world, arguments, seeds):
    # Settings that shared their draws would share their false flags too.
    setting = zlib.crc32(f"{world}{arguments}".encode())
    for seed in seeds:
        yield ew.fit(world.data(np.random.default_rng([setting, seed])), **arguments)


def flags(world, arguments, seeds):
    """For each data set, the flagged rows as "assumption: detail"."""
    for fit in fits(world, arguments, seeds):
        flagged = ew.check(fit).table.query("p_adjusted < 0.05")
        yield [f"{each.assumption}: {each.detail}" for each in flagged.itertuples()]


def share_flagged(name, seeds):
    return np.mean([bool(each) for each in flags(*TRUE_MODELS[name], seeds)])


def shares_found(name, seeds):
    """The shares in which the violation comes first, and in which another row is flagged."""
    *setting, expected = VIOLATIONS[name]
    right = [[each.startswith(expected) for each in rows] for rows in flags(*setting, seeds)]
    return np.mean([(each[:1] == [True], not all(each)) for each in right], axis=0)


def share_of_items_rejected(name, seeds):
    p = pd.concat(ew.item_fit(fit)["p"] for fit in fits(*WITHOUT_TOTALS[name], seeds))
    return float((p.dropna() < 0.05).mean())


def main(n_data_sets=50, first_seed=1000):
    seeds = range(first_seed, first_seed + n_data_sets)
    heading(f"True models, {n_data_sets} data sets each", "Model", "Any flag", "Target")
    highest = 0.05 + 2.6 * np.sqrt(0.05 * 0.95 / n_data_sets)
    shares = []
    for name in TRUE_MODELS:
        shares.append(share := share_flagged(name, seeds))
        row(name, f"{share:.1%}", verdict("about 5%", share <= highest))
    row("All", f"{np.mean(shares):.1%}", "")
    heading("Planted violations", "Violation", "Comes first", "Target", "Another flag")
    for name in VIOLATIONS:
        first, other = shares_found(name, seeds)
        row(name, f"{first:.0%}", verdict("80%", first >= 0.8), f"{other:.0%}")
    heading("The LM test of item fit, under true models", "Design", "Items rejected at 5%")
    for name in WITHOUT_TOTALS:
        row(name, f"{share_of_items_rejected(name, seeds):.1%}")
    heading("Time of a check", "Data", "Time", "Target")
    for name, model, limit in (("verbal_aggression", "pcm", 1), ("timss_austria", "rasch", None)):
        fit = ew.fit(ew.load_dataset(name), model)
        row(name, *within(seconds(lambda fit=fit: ew.check(fit)), limit))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
