"""Daemons and worlds as real processes. Each is killed when its `Processes` closes."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from agentd.base.errors import UnreachableError
from agentd.runtime.control.client import Client
from support.commands import AGENTD
from support.serving import wait_for

TESTS = str(Path(__file__).parents[1])


class Process(subprocess.Popen):
    def __init__(self, command, errors, env=None, **options):
        self._errors = errors
        with errors.open("w") as stream:
            env = {**os.environ, "PYTHONPATH": TESTS, **(env or {})}
            options = {"stdout": subprocess.PIPE, "stderr": stream, **options}
            super().__init__([str(word) for word in command], text=True, env=env, **options)

    @property
    def said(self):
        return self._errors.read_text()

    def result(self, status=0):
        """The JSON document that the process ends with."""
        output, _ = self.communicate(timeout=120)
        assert self.returncode == status, self.said
        return json.loads(output)


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()
        self._started = []
        self._clients = []

    def tree(self, text):
        path = self.folder / f"tree{next(self._numbers)}.yaml"
        path.write_text(text)
        return path

    def start(self, *command, **options):
        self._started.append(Process(command, self.folder / f"stderr{next(self._numbers)}", **options))
        return self._started[-1]

    def world(self, endpoint, **settings):
        return self.start(sys.executable, "-m", "support.tiny_world", endpoint, json.dumps(settings))

    def daemon(self, tree, *arguments, **options):
        """`tree` is a path, or the text of a file."""
        path = tree if isinstance(tree, Path) else self.tree(tree)
        return self.start(AGENTD, "--tree", path, "--json", *arguments, **options)

    def client(self, *name, **options):
        self._clients.append(Client(*name, **options))
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()
        for process in self._started:
            process.kill()
            process.wait()
            process.stdout.close()


def status_when(client, condition=lambda status: status.episodes, timeout_s=120):
    """The first status that meets `condition`, of a daemon that may not be up yet."""

    def attempt():
        try:
            status = client.status()
        except UnreachableError:
            return None
        return status if condition(status) else None

    return wait_for(attempt, timeout_s)
