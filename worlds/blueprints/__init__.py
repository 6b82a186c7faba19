"""Blueprints and their files."""

from agentd.worlds.blueprints.blueprint import Blueprint
from agentd.worlds.blueprints.files import load_blueprint, save_schem

__all__ = ["Blueprint", "load_blueprint", "save_schem"]
