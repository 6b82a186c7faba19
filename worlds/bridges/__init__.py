"""Worlds on top of the real game's clients, which live in a virtual environment of their own."""
