"""A real Dask scheduler and two worker processes on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from distributed import Client, LocalCluster


@contextmanager
def cluster(folder, **variables):
    """Gives the address and the workers, which have an empty AGENTD_HOME of their own."""
    with ExitStack() as stack:
        scheduler = LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
        )
        address = stack.enter_context(scheduler).scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | variables | {"AGENTD_HOME": str(folder / "elsewhere")}
        workers = [
            stack.enter_context(subprocess.Popen(command, env=environment, cwd=folder)) for _ in range(2)
        ]
        for worker in workers:
            stack.callback(worker.kill)
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers
