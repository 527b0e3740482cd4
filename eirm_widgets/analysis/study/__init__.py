"""What a study fits and offers, apart from any widget."""
