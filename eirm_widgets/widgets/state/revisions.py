"""Whether a study has changed since it was last downloaded."""

from weakref import WeakKeyDictionary

import traitlets

from eirm_widgets.widgets.state.study import SPEC_TRAITS, Study

_WORK = {"data", "baseline", "asked", *SPEC_TRAITS}


class Revisions(traitlets.HasTraits):
    """Counts the changes to a study, and holds the count at which it was last downloaded."""

    latest = traitlets.Int()
    saved = traitlets.Int()

    def count(self, changed: set[str]) -> None:
        self.latest += bool(changed & _WORK)


_revisions: WeakKeyDictionary[Study, Revisions] = WeakKeyDictionary()


def revisions_of(study: Study) -> Revisions:
    if study not in _revisions:
        _revisions[study] = Revisions()
        study.on_update(_revisions[study].count)
    return _revisions[study]
