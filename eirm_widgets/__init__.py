"""Explanatory item response theory, with Jupyter widgets."""

import lazy_loader

from eirm_widgets import console

console.spell_out_missing_signs()

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
