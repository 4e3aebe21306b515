"""Chat data and synthetic text: extraction, generation, grading and noise."""
