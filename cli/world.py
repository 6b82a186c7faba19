"""`agentd world`: serve a world to daemons, evaluations and your own clients."""

from cyclopts import App

from agentd.cli.options import Keys

app = App(name="world", help="Serve a world: the simulator, MineRL or Malmo.")

app.command(
    "agentd.cli.bridge:minerl", name="minerl", help="Serve the forest and survival tasks from MineRL."
)
app.command("agentd.cli.bridge:malmo", name="malmo", help="Serve the build task from Malmo.")
app.command("agentd.cli.bridge:setup", name="setup", help="Create the environment that these two run in.")


@app.command
def sim(*, bind: str = "sim", keys: Keys = None) -> None:
    """Serve the simulator.

    Parameters
    ----------
    bind
        A name, for a socket that only you can reach: play it with `--world NAME`. Or tcp://HOST:PORT or
        ipc://PATH. Beyond loopback, or with --keys, clients need a key.
    """
    from agentd.runtime.simulator import serve_simulator

    serve_simulator(bind, keys)
