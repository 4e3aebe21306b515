"""The built-in items, for callers above `evals`."""

from erstwhile.items.builtin import evaluation_texts, read_items

__all__ = ["evaluation_texts", "read_items"]
