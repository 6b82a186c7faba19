"""Runs the installed `agentd` command, as a user does."""

import json
import subprocess
import sys
from pathlib import Path

AGENTD = str(Path(sys.executable).with_name("agentd"))


def agentd(*arguments, status=0, **options):
    done = subprocess.run([AGENTD, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def agentd_json(*arguments, **options):
    return json.loads(agentd(*arguments, "--json", **options).stdout)
