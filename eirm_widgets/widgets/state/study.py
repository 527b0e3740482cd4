"""The one mutable object: what is being fitted, and the fits that follow from it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import traitlets

from eirm_widgets.analysis.edits import QMatrix, Rename
from eirm_widgets.analysis.export.files import FilePath
from eirm_widgets.analysis.study import lineup, roles
from eirm_widgets.analysis.study.spec_names import suited_to, with_property_renamed
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, NotIdentifiedError, listing
from eirm_widgets.models.design.formula import parse_formula
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.spec import KEYWORDS, Spec
from eirm_widgets.widgets.state.batching import Batched
from eirm_widgets.widgets.state.control_names import widget_message
from eirm_widgets.widgets.state.fitter import Fitter
from eirm_widgets.widgets.state.history import Draft, History, arguments_between, renames_between
from eirm_widgets.widgets.state.scheduler import Scheduler
from eirm_widgets.widgets.state.study_status import NO_BASELINE, SET_ASIDE, fault, fitting, notes

if TYPE_CHECKING:
    from eirm_widgets.analysis.export.saved import Saved

#: The traits that make up `Study.spec`.
SPEC_TRAITS = frozenset({"model", "formula", *KEYWORDS})
_PLAIN = Spec("rasch")


class Keyword(traitlets.TraitType):
    """The keyword of `fit` that has this trait's name, with the default and checks of `Spec`."""

    def default(self, obj: object = None) -> Any:
        return getattr(_PLAIN, str(self.name))

    def validate(self, obj: object, value: Any) -> Any:
        given = None if isinstance(value, str) and not value else value
        return _PLAIN.but(**{str(self.name): given}).keywords.get(str(self.name), self.default())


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

    design = Keyword()
    item_residuals = Keyword()
    persons = Keyword()
    dif = Keyword()
    facets = Keyword()
    random_weights = Keyword()
    anchors = Keyword()
    variances = Keyword()
    dimensions = Keyword()
    testlets = Keyword()
    clusters = Keyword()
    person_by_item = Keyword()
    slopes = Keyword()
    weights = Keyword()
    method = Keyword()

    fit = traitlets.Instance(Fit)
    reference = traitlets.Instance(
        Fit, allow_none=True, help="The free Rasch model or PCM. None if it has no fit."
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
        if unknown := [name for name in keywords if name not in KEYWORDS]:
            raise InputError(
                f"A study takes no {listing(unknown)}. It takes {listing(KEYWORDS, len(KEYWORDS))}."
            )
        #: Runs the fits, and the views' analyses, in the background.
        self.scheduler = Scheduler()
        self._fitter = Fitter(self.scheduler, self._receive, self._give_up)
        #: What the study was opened from.
        self._saved: Saved | None = None
        self._owes_others = False
        self._renames: tuple[Rename, ...] = ()
        self._applied: tuple[tuple[str, ...], ...] = ()
        #: The data that an edit or an undo made last. Other answers start the study afresh.
        self._edited: Responses | None = None
        #: A baseline that was fitted to other persons.
        self._set_aside: Fit | None = None
        self._requested: Draft
        with self._unannounced():
            self.data = data
            for name, value in keywords.items():
                setattr(self, name, value)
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
        from eirm_widgets.analysis.export.saved import unpack

        saved = unpack(source)
        spec = saved.spec
        try:
            study = cls(saved.data, spec.model, spec.formula, **spec.keywords)
        except InputError:
            # Work saved in the middle of an edit: a study can reach such a state, not start in it.
            study = cls(saved.data)
        with study.hold_trait_notifications():
            study.spec, study._saved = spec, saved
            study.selected_item = saved.selected_item or study.selected_item
            study.ask_for(saved.other_models)
            study._publish()
            try:
                study.baseline = saved.baseline and Fit.of(*saved.baseline)
            except InputError as error:
                # One that was saved while set aside was never fitted to these persons.
                study.status, study.alarm = f"{NO_BASELINE} {widget_message(error)}", True
        return study

    def save(self, path: FilePath) -> Path:
        """Write the data, the edits and the choices to one file."""
        from eirm_widgets.analysis.export.saved import save_study

        return save_study(self, path)

    @property
    def spec(self) -> Spec:
        """The model, formula and keywords as one. Each model takes what it can of it."""
        return Spec.of(
            self.model, self.formula or None, **{name: getattr(self, name) for name in KEYWORDS}
        )

    @spec.setter
    def spec(self, spec: Spec) -> None:
        current, keywords = self.spec, spec.keywords
        with self.hold_trait_notifications():
            self.model, self.formula = spec.model, spec.formula
            for name in KEYWORDS:
                if getattr(spec, name) != getattr(current, name):
                    setattr(self, name, keywords.get(name))

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of `ew.fit` that are in force."""
        return self.spec.keywords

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
            for name in set(before.properties) - set(after.properties):
                for role in roles.roles_of(self.spec, name):
                    self.set_role(name, role, False)

    def set_role(self, name: str, role: str, on: bool = True) -> None:
        """Put a property in `dimensions`, `slopes` or `testlets`, as a step that can be undone."""
        if role not in roles.ROLES:
            raise InputError(f"There is no role '{role}'. Choose from {listing(roles.ROLES)}.")
        with self.hold_trait_notifications():
            spec = (
                roles.with_role(self.spec, self.data, name, role)
                if on
                else roles.without_role(self.spec, name, role)
            )
            self.apply(**{role: getattr(spec, role)})

    def apply(self, **arguments: Any) -> None:
        """Change the model, the formula or any keywords, as one step that can be undone."""
        with self.hold_trait_notifications():
            if (spec := self.spec.but(**arguments)) != self.spec:
                self._applied += (tuple(arguments),)
                self.spec = spec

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
            asked = tuple(dict.fromkeys([*self.asked, *map(lineup.known_model, models)]))
            if asked != self.asked:
                self.asked = asked
                self._refit()

    def pin(self) -> None:
        """Keep the current fit as the baseline."""
        if self.stale:
            raise InputError(
                f"The {self.spec.entry.label} has no fit to pin yet. The last good fit, which "
                "is on show, belongs to an earlier state."
            )
        self._pin(self.fit)

    def unpin(self) -> None:
        self._pin(None)

    def _pin(self, fit: Fit | None) -> None:
        with self.hold_trait_notifications():
            self.baseline, self._set_aside = fit, None
            self.status = self.status.removesuffix(SET_ASIDE).rstrip()

    @property
    def pinned(self) -> Fit | None:
        """The baseline, even while it is set aside."""
        return self.baseline or self._set_aside

    def stop(self) -> None:
        """Stop the fits that are running in the background."""
        if self.busy:
            self._give_up("Stopped. Make an edit or choose a model to fit again.")

    @traitlets.validate("model")
    def _offered_model(self, proposal: Any) -> str:
        return lineup.known_model(proposal.value)

    @traitlets.validate("formula")
    def _readable_formula(self, proposal: Any) -> str | None:
        parse_formula(proposal.value or "1")
        return proposal.value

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
        return Draft(self.data, self.formula, self._renames, self._applied, self.spec)

    def _restore(self, draft: Draft) -> None:
        with self.hold_trait_notifications():
            arguments = arguments_between(self._draft, draft)
            self.data = self._edited = draft.data
            self.formula, self._applied = draft.formula, draft.applied
            self._follow_renames(draft.renames)
            self.spec = self.spec.but(**arguments)

    def _follow_renames(self, renames: tuple[Rename, ...]) -> None:
        for rename in renames_between(self._renames, renames):
            self.spec = with_property_renamed(self.spec, *rename)
        self._renames = renames

    def _open(self, model: str | None, formula: str | None) -> None:
        """Start on new answers. This waits for its fits, so that views always have one to show."""
        data, left_out = self.data, list[str]()
        if formula is None:
            formula, left_out = lineup.starting_formula(data)
        self.formula = formula
        if model is None and self.design is not None:
            model = "custom"
        self.model = model or lineup.starting_model(data, formula)
        self._fitter.move_to(data, self.spec)
        free = lineup.reference_model(data)
        outcomes = [self._fitter.wait_for(name) for name in (free or self.model, self.model)]
        if not (fits := [each for each in outcomes if isinstance(each, Fit)]):
            raise next(each for each in outcomes if isinstance(each, InputError))
        self.fit, self.reference, self.baseline = fits[0], None, None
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
            self.spec = spec = suited_to(self.spec, self.data)
            lost_design = spec.entry.needs_design and spec.design is None
            suits = not lost_design and lineup.why_unsuitable(self.model, self.data) is None
            self._open(
                self.model if suits else None,
                None if lineup.unknown_factors(self.data, self.formula or "1") else self.formula,
            )
        except BaseException:
            self._restore(self._requested)
            self.spec = self._requested.spec
            self._changes.clear()
            self._refit()
            raise

    def _catch_up(self) -> None:
        draft, before = self._draft, self._requested
        if (draft, draft.spec) == (before, before.spec):
            return
        same_kind = (self.data.keys is None) == (before.data.keys is None)
        edited = self.data is self._edited
        if not (edited or (same_kind and self.data.same_answers(before.data))):
            self._reopen()
            return
        self.history.record(draft)
        if draft != before:
            self._left_out = []
        self._refit(others_can_wait=self.spec.entry.needs_formula)

    def _follow_through(self) -> None:
        if self._owes_others:
            self._catch_up()
            self._refit()

    def _refit(self, others_can_wait: bool = False) -> None:
        """Fit what is not yet fitted. The views may draw the chosen model before the others."""
        self._requested = self._draft
        data, spec = self.data, self._requested.spec
        self._fitter.move_to(data, spec)
        first = [spec.model, lineup.reference_model(data) or spec.model]
        others = [*lineup.quick_models(data, spec), *self.asked]
        self._owes_others = others_can_wait and lineup.fits_are_short(data, spec.taken())
        self._fitter.run(first, [] if self._owes_others else others)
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
        outcomes, spec = self._fitter.outcomes, self.spec
        errors = {name: out for name, out in outcomes.items() if isinstance(out, InputError)}
        fits = {name: out for name, out in outcomes.items() if isinstance(out, Fit)}
        if not self._owes_others:
            self.fits = fits
            self.failures = {name: widget_message(error) for name, error in errors.items()}
        self.fit = fits.get(self.model, self.fit)
        self.stale = self.model not in fits
        free = lineup.reference_model(self.data) or ""
        # A free model that cannot take the chosen one's keywords is no reference for it.
        self.reference = (
            None if free in errors and not self.stale else fits.get(free, self.reference)
        )
        self._match_baseline()
        self.busy = bool(self._fitter.running)
        error = fault(spec, outcomes)
        self.at_fault = error.terms if isinstance(error, NotIdentifiedError) else ()
        self.alarm = error is not None or not (self.stale or self.fit.converged)
        if error or self.stale:
            self.status = widget_message(error) if error else fitting(self.data, spec, self.fit)
        elif discrepancy := self._discrepancy():
            self.status, self.alarm = discrepancy, True
        else:
            told = notes(self.fit, spec, self._left_out)
            self.status = " ".join([*told, *[SET_ASIDE] * (self._set_aside is not None)])

    def _discrepancy(self) -> str | None:
        saved = self._saved
        if saved is None or self.data is not saved.data or self.spec != saved.spec:
            return None
        return saved.discrepancy(self.fit)

    def _match_baseline(self) -> None:
        """Fits to different persons cannot be compared, so a baseline waits for its own."""
        if (pinned := self.pinned) is not None:
            comparable = all(map(pinned.data.same_answers, (self.data, self.fit.data)))
            self.baseline = pinned if comparable else None
            self._set_aside = None if comparable else pinned
