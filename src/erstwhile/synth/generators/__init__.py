"""Rows that code writes, from tables and from the corpus."""
