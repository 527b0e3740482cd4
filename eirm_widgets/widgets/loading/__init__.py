"""From an upload to a workbench."""
