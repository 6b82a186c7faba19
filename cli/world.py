"""`agentd world`: serve a world to daemons, evaluations and your own clients."""

from cyclopts import App

from agentd.cli.options import Keys

app = App(name="world", help="Serve a world: the simulator, MineRL or Malmo.")

# Further worlds are added by name, so that each is imported only when it is served:
# app.command("agentd.cli.MODULE:FUNCTION", name="NAME", help="...")


@app.command
def sim(*, bind: str = "tcp://127.0.0.1:5555", keys: Keys = None) -> None:
    """Serve the simulator.

    Parameters
    ----------
    bind
        tcp://HOST:PORT or ipc://PATH. Beyond loopback, or with --keys, clients need a key.
    """
    from agentd.runtime.simulator import serve_simulator

    serve_simulator(bind, keys)
