"""Vintage CORE for any cutoff."""
