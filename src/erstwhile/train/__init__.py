"""Training: from text and a budget to a finished model."""
