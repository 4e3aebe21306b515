"""CORE, Vintage CORE and ChatCORE."""
