"""Experiments on a recipe: the noise floor, ablations with a ledger, and scaling curves."""
