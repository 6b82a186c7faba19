"""Demonstrations in MineRL's layout: <root>/<environment>/<trajectory>/ with three files."""
