"""`agentd keys`: make and manage the CURVE keys that TCP connections use."""

from cyclopts import App

from agentd.cli.options import Force, Json, Keys
from agentd.cli.output import print_json, print_text
from agentd.net.keys import KeyFolder

app = App(name="keys")


@app.default
def make(*, keys: Keys = None, force: Force = False, json: Json = False) -> None:
    """Make the keys of a server and of a client on this machine, unless they exist, and list the clients."""
    folder = KeyFolder.at(keys)
    folder.create(force)
    _report(folder, json)


@app.command
def add(name: str, /, *, keys: Keys = None, force: Force = False, json: Json = False) -> None:
    """Admit another client, and make the folder to copy to its machine."""
    bundle = KeyFolder.at(keys).add_client(name, force)
    if json:
        print_json({"name": name, "folder": bundle})
    else:
        print_text(f"Copy {bundle} to the client's machine, and name it there with --keys or --world-keys.")


@app.command
def remove(name: str, /, *, keys: Keys = None, json: Json = False) -> None:
    """Refuse this client's new connections from now on."""
    folder = KeyFolder.at(keys)
    folder.remove_client(name)
    _report(folder, json)


def _report(folder: KeyFolder, json: bool) -> None:
    server, clients = folder.server_public().decode(), folder.allowed()
    if json:
        allowed = {name: key.decode() for name, key in clients.items()}
        print_json({"folder": folder.path, "server": server, "clients": allowed})
    else:
        print_text(f"Keys in {folder.path}\nServer: {server}\nClients: {', '.join(clients) or 'none'}")
