"""Making and judging text with a model: the engine that calls it, and its tasks."""
