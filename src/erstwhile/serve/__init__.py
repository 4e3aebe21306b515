"""Putting a model in people's hands: in a terminal, over HTTP and on a page."""
