"""The leak audit: whether a model knows what happened after its cutoff."""
