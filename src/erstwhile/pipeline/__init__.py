"""Recipes: stages chained from archive to model."""
