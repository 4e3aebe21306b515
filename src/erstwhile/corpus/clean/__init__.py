"""Cleaning: from a source's text to the author's."""
