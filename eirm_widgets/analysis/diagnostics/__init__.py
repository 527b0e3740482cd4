"""How well a fit describes its items, persons and groups, and how precisely it measures."""
