"""Looking into a finished corpus: its census, search, verdicts and report."""
