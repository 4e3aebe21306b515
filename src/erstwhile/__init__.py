"""Erstwhile builds language models that know nothing written after a chosen year."""
