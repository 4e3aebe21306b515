"""Downloads from the archives that vintage text comes from."""
