"""When a text was written: dates, and signs of a later age."""
