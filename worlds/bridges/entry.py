"""Run as a script by the bridge environment's Python, in which agentd is not installed.

It borrows the code of the agentd that started it, so that the two can never differ.
"""

import sys
from pathlib import Path
from types import ModuleType


def _provide(name: str, **attributes: object) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(attributes)


def _uncompiled(function: object) -> object:
    return function


if __name__ == "__main__":
    _provide("agentd", __path__=[str(Path(__file__).parents[2])])
    # There is no numba here. The Malmo bridge calls the building rules a few times a second.
    _provide("agentd.base.jit", kernel=_uncompiled, inline=_uncompiled)

    from agentd.worlds.bridges.bridge import main

    sys.exit(main(sys.argv[1]))
