"""The loader of the app, whose work lasts only as long as its page."""

from eirm_widgets.widgets.loading.loader import DataLoader
from eirm_widgets.widgets.state.revisions import Revisions, revisions_of


class AppLoader(DataLoader):
    """Has the class `eirm-unsaved` while there is work to lose. The app's page looks for it."""

    def __init__(self) -> None:
        super().__init__()
        self._form_edited = False
        self.form.observe(self._note_form, "content")
        self.observe(self._follow_study, "children")

    def _note_form(self, _change: object) -> None:
        self._form_edited = self._has_uploads()
        self._mark()

    def _follow_study(self, _change: object) -> None:
        if self.study is not None:
            revisions = revisions_of(self.study)
            # How the uploads were read is work too, which only a saved study keeps.
            revisions.latest += self._has_uploads()
            revisions.observe(self._mark)
            self._form_edited = False
            self._mark()

    def _has_uploads(self) -> bool:
        return bool(self.form.content.get("files"))

    def _mark(self, _change: object = None) -> None:
        revisions = Revisions() if self.study is None else revisions_of(self.study)
        unsaved = self._form_edited or revisions.latest != revisions.saved
        (self.add_class if unsaved else self.remove_class)("eirm-unsaved")
