"""Questions, answers and dialogue that stand in the books themselves."""
