"""The transformer, and the folder it is stored in."""
