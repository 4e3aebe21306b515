"""From archives to a clean, dated corpus."""
