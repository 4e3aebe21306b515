"""Scores for a model, each with its uncertainty."""
