"""Plays a tree on many seeds, with model versions that are fixed at the start."""
