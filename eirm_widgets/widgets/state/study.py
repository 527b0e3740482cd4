"""The one mutable object: what is being fitted, and the fits that follow from it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO, Self

import pandas as pd
import traitlets

from eirm_widgets.analysis.edits import QMatrix, Rename
from eirm_widgets.analysis.export.files import FilePath
from eirm_widgets.analysis.study import lineup
from eirm_widgets.analysis.study.person_edits import same_persons
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, NotIdentifiedError, listing
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.design.formula import parse_formula
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.state.batching import Batched
from eirm_widgets.widgets.state.control_names import widget_message
from eirm_widgets.widgets.state.fitter import Fitter
from eirm_widgets.widgets.state.history import Draft, History, renames_between
from eirm_widgets.widgets.state.study_status import SET_ASIDE, fault, notes


class Study(Batched):
    """Data, a model and a formula, refitted whenever one of them changes.

    Without a formula it starts from a bundled set's published one, or else from the properties
    that are identified. A state that cannot be fitted raises `InputError` here; later on it keeps
    the last good `fit`, sets `stale`, and explains itself in `status`.

    The keywords of `ew.fit`, such as `item_residuals`, are keywords here, and traits too.
    """

    data = traitlets.Instance(Responses)
    model = traitlets.Unicode()
    formula = traitlets.Unicode(None, allow_none=True)
    selected_item = traitlets.Unicode()
    baseline = traitlets.Instance(Fit, allow_none=True)

    # Each tagged trait goes to `fit` under its own name, unless it has its default value.
    item_residuals = traitlets.Bool(False).tag(fit_keyword=True)
    persons = traitlets.Unicode(None, allow_none=True).tag(fit_keyword=True)
    dif = traitlets.Unicode(None, allow_none=True).tag(fit_keyword=True)
    facets = traitlets.Any(None, allow_none=True).tag(fit_keyword=True)
    random_weights = traitlets.Unicode(None, allow_none=True).tag(fit_keyword=True)
    anchors = traitlets.Instance(pd.DataFrame, allow_none=True).tag(fit_keyword=True)

    fit = traitlets.Instance(Fit)
    reference = traitlets.Instance(
        Fit, allow_none=True, help="The free Rasch model or PCM. Unordered options have none."
    )
    fits = traitlets.Dict(help="By name, the fits so far. Slopes come when chosen or asked for.")
    failures = traitlets.Dict(help="By name, why each other model that was tried has no fit.")
    asked = traitlets.Tuple(help="The models that `ask_for` has added to `fits`.")
    at_fault = traitlets.Tuple(help="The formula terms whose effects cannot be told apart.")
    stale = traitlets.Bool(False, help="`fit` is the last good fit, not the current state's.")
    busy = traitlets.Bool(False, help="Fits are running in the background.")

    def __init__(
        self, data: Responses, model: str | None = None, formula: str | None = None, **keywords: Any
    ) -> None:
        super().__init__()
        if not isinstance(data, Responses):
            raise InputError(
                f"A study needs Responses, not a {type(data).__name__}. "
                "Wrap your tables in ew.Responses(answers, items)."
            )
        known = self.trait_names(fit_keyword=True)
        if unknown := [name for name in keywords if name not in known]:
            raise InputError(f"A study takes no {listing(unknown)}. It takes {listing(known)}.")
        self._fitter = Fitter(self._receive, self._give_up)
        self._owes_others = False
        self._renames: tuple[Rename, ...] = ()
        #: The data that an edit or an undo made last. Other answers start the study afresh.
        self._edited: Responses | None = None
        #: A baseline that was fitted to other persons.
        self._set_aside: Fit | None = None
        self._requested: tuple[Draft, str, lineup.Keywords]
        with self._unannounced():
            self.data = data
            for name, value in keywords.items():
                try:
                    setattr(self, name, value)
                except traitlets.TraitError as error:
                    wanted = self.traits()[name].info()
                    raise InputError(f"{name} is {value!r}. Give {wanted}.") from error
            self._open(model, formula)
            if isinstance(outcome := self._fitter.outcomes[self.model], InputError):
                self._fitter.stop()
                raise outcome

    def __repr__(self) -> str:
        given = {"model": self.model, "formula": self.formula, **self.keywords}
        return f"Study({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    @classmethod
    def load(cls, source: FilePath | BinaryIO) -> Self:
        """Open a study that `save` wrote."""
        from eirm_widgets.analysis.export.saved import open_study

        return open_study(source, cls)

    def save(self, path: FilePath) -> Path:
        """Write the data, the edits and the choices to one file."""
        from eirm_widgets.analysis.export.saved import save_study

        return save_study(self, path)

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of `ew.fit` that are in force."""
        values = self.trait_values(fit_keyword=True).items()
        return {name: value for name, value in values if value is not self.trait_defaults(name)}

    @property
    def q_matrix(self) -> QMatrix:
        return QMatrix(self.data.items, parse_formula(self.formula or "1"), self._renames)

    def edit(self, operation: Callable[..., QMatrix], /, *args: Any, **kwargs: Any) -> None:
        """Apply one of the functions in `analysis.edits`, as one step that can be undone."""
        with self.hold_trait_notifications():
            before = self.q_matrix
            after = operation(before, *args, **kwargs)
            if after.items is not before.items:
                follows_edit = self.data is self._edited
                self.data = self.data.with_items(after.items)
                self._edited = self.data if follows_edit else None
            if after.formula != before.formula:
                self.formula = str(after.formula)
            self._follow_renames(after.renames)

    def edit_persons(
        self, operation: Callable[..., Responses], /, *args: Any, **kwargs: Any
    ) -> None:
        """Apply one of the functions in `analysis.person_edits`, as one step that can be undone."""
        with self.hold_trait_notifications():
            self.data = self._edited = operation(self.data, *args, **kwargs)

    def undo(self) -> None:
        self._restore(self.history.undo())

    def redo(self) -> None:
        self._restore(self.history.redo())

    def reset(self) -> None:
        """Go back to the first Q-matrix, formula and persons. This can be undone."""
        self._restore(self.history.start)

    def choose(self, model: str) -> None:
        """Set the model, and take up any fits that were stopped."""
        with self.hold_trait_notifications():
            if model == self.model:
                self._catch_up()
                self._refit()
            self.model = model

    def ask_for(self, models: Iterable[str]) -> None:
        """Keep these models in `fits` too. Those with slopes are fitted in the background."""
        with self.hold_trait_notifications():
            self._catch_up()
            asked = tuple(dict.fromkeys([*self.asked, *map(lineup.offered, models)]))
            if asked != self.asked:
                self.asked = asked
                self._refit()

    def pin(self) -> None:
        """Keep the current fit as the baseline."""
        if self.stale:
            raise InputError(
                f"The {MODELS[self.model].label} has no fit to pin yet. The last good fit, which "
                "is on show, belongs to an earlier state."
            )
        self.baseline = self.fit

    def unpin(self) -> None:
        self.baseline = self._set_aside = None

    def stop(self) -> None:
        """Stop the fits that are running in the background."""
        if self.busy:
            self._give_up("Stopped. Make an edit or choose a model to fit again.")

    @traitlets.validate("model")
    def _offered_model(self, proposal: Any) -> str:
        return lineup.offered(proposal.value)

    @traitlets.validate("formula", "persons", "dif")
    def _readable_formula(self, proposal: Any) -> str | None:
        parse_formula(proposal.value or "1")
        return proposal.value if proposal.trait.name == "formula" else proposal.value or None

    @traitlets.validate("facets")
    def _named_facets(self, proposal: Any) -> tuple[str, ...] | None:
        names = [proposal.value] if isinstance(proposal.value, str) else proposal.value
        if not isinstance(names, list | tuple | None):
            raise InputError(f"facets is {names!r}. Give a facet's name, a list of them, or ().")
        return None if names is None else tuple(names)

    @traitlets.validate("anchors")
    def _own_anchors(self, proposal: Any) -> pd.DataFrame | None:
        return None if proposal.value is None else proposal.value.copy()

    @traitlets.validate("selected_item")
    def _known_item(self, proposal: Any) -> str:
        if proposal.value not in self.data.item_names:
            raise InputError(
                f"There is no item '{proposal.value}'. "
                f"Choose one of {listing(self.data.item_names)}."
            )
        return proposal.value

    @traitlets.validate("baseline")
    def _comparable_baseline(self, proposal: Any) -> Fit | None:
        if proposal.value is not None and not proposal.value.data.same_answers(self.data):
            raise InputError(
                "The baseline was fitted to other answers. Fit it to the study's data."
            )
        self._set_aside = None
        return proposal.value

    @property
    def _draft(self) -> Draft:
        return Draft(self.data, self.formula, self._renames, (self.persons, self.dif))

    def _restore(self, draft: Draft) -> None:
        with self.hold_trait_notifications():
            recoded = not same_persons(self.data, draft.data)
            self.data = self._edited = draft.data
            self.formula = draft.formula
            self._follow_renames(draft.renames)
            if recoded:
                # Or else groups whose codes are numbers again would get a slope.
                self.persons, self.dif = draft.person_terms

    def _follow_renames(self, renames: tuple[Rename, ...]) -> None:
        for rename in renames_between(self._renames, renames):
            renamed = lineup.renamed_keywords(self.keywords, *rename)
            self.dif, self.random_weights = renamed.get("dif"), renamed.get("random_weights")
        self._renames = renames

    def _open(self, model: str | None, formula: str | None) -> None:
        """Start on new answers. This waits for its fits, so that views always have one to show."""
        data, left_out = self.data, list[str]()
        if formula is None:
            formula, left_out = lineup.starting_formula(data)
        self.formula = formula
        self.model = model or lineup.starting_model(data, formula)
        free = lineup.reference_model(data)
        first = self._fitter.wait_for(self._jobs([free or self.model, self.model]))
        if isinstance(fit := first[free or self.model], InputError):
            raise fit
        self.fit, self.reference, self.baseline = fit, fit if free else None, None
        self._edited = self._set_aside = None
        if self.selected_item not in data.item_names:
            self.selected_item = data.item_names[0]
        self.history = History(self._draft)
        self._left_out = left_out
        self.asked = ()
        self._refit()

    def _reopen(self) -> None:
        """Keep what suits the new answers, and everything if they cannot be fitted."""
        try:
            self._set_keywords(lineup.suitable_keywords(self.data, self.keywords))
            self._open(
                self.model if self.model in lineup.suitable_models(self.data) else None,
                None if lineup.unknown_factors(self.data, self.formula or "1") else self.formula,
            )
        except BaseException:
            draft, self.model, keywords = self._requested
            self._restore(draft)
            self._set_keywords(keywords)
            self._changes.clear()
            self._refit()
            raise

    def _set_keywords(self, keywords: lineup.Keywords) -> None:
        for name in self.trait_names(fit_keyword=True):
            self.set_trait(name, keywords.get(name, self.trait_defaults(name)))

    def _catch_up(self) -> None:
        draft, (before, model, keywords) = self._draft, self._requested
        if (draft, self.model) == (before, model) and lineup.same_keywords(self.keywords, keywords):
            return
        same_kind = (self.data.keys is None) == (before.data.keys is None)
        edited = self.data is self._edited
        if not (edited or (same_kind and self.data.same_answers(before.data))):
            self._reopen()
            return
        self.history.record(draft)
        if draft != before:
            self._left_out = []
        self._refit(others_can_wait=MODELS[self.model].needs_formula)

    def _follow_through(self) -> None:
        if self._owes_others:
            self._catch_up()
            self._refit()

    def _jobs(self, models: Iterable[str]) -> list[lineup.Job]:
        data, formula, keywords = self.data, self.formula, self.keywords
        return [lineup.Job.of(data, model, formula, keywords) for model in dict.fromkeys(models)]

    def _refit(self, others_can_wait: bool = False) -> None:
        """Fit what is not yet fitted. The views may draw the chosen model before the others."""
        self._requested = (self._draft, self.model, self.keywords)
        first = [self.model, lineup.reference_model(self.data) or self.model]
        self._fitter.keep(self._jobs(lineup.offered_models()))
        jobs = self._jobs([*first, *lineup.quick_models(self.data), *self.asked])
        self._owes_others = others_can_wait and jobs[0].is_short
        self._fitter.run(self._jobs(first) if self._owes_others else jobs)
        self._publish()

    def _receive(self, keep: Callable[[], None]) -> None:
        with self.hold_trait_notifications():
            keep()
            self._refit()

    def _give_up(self, reason: str) -> None:
        with self.hold_trait_notifications():
            self._fitter.stop()
            self.asked = ()
            self.busy, self.status, self.alarm = False, reason, True

    def _publish(self) -> None:
        outcomes = self._fitter.outcomes
        errors = {name: out for name, out in outcomes.items() if isinstance(out, InputError)}
        fits = {name: out for name, out in outcomes.items() if isinstance(out, Fit)}
        if not self._owes_others:
            self.fits = fits
            self.failures = {name: widget_message(error) for name, error in errors.items()}
        self.fit = fits.get(self.model, self.fit)
        self.reference = fits.get(lineup.reference_model(self.data) or "", self.reference)
        self.stale = self.model not in fits
        self._match_baseline()
        self.busy = bool(self._fitter.running)
        error = fault(self.model, outcomes, self.keywords)
        self.at_fault = error.terms if isinstance(error, NotIdentifiedError) else ()
        self.alarm = error is not None or not (self.stale or self.fit.converged)
        if error or self.stale:
            label = MODELS[self.model].label
            self.status = widget_message(error) if error else f"Fitting the {label}…"
        else:
            told = notes(self.fit, self.formula, self.keywords, self._left_out)
            self.status = " ".join([*told, *[SET_ASIDE] * (self._set_aside is not None)])

    def _match_baseline(self) -> None:
        """Fits to different persons cannot be compared, so a baseline waits for its own."""
        if (pinned := self.baseline or self._set_aside) is not None:
            comparable = all(map(pinned.data.same_answers, (self.data, self.fit.data)))
            self.baseline = pinned if comparable else None
            self._set_aside = None if comparable else pinned
