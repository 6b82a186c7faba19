"""A folder of CURVE keys, in ZeroMQ's certificate format.

A server needs `server.key_secret`, and admits the clients that have a public key in `allowed/`.
A client needs `client.key_secret` and the server's public `server.key`.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import zmq
from zmq.auth.certs import create_certificates, load_certificate

from agentd.base.errors import InputError
from agentd.base.home import home
from agentd.base.text import check_name

OWN_CLIENT = "local"


@dataclass(frozen=True)
class KeyFolder:
    path: Path

    @classmethod
    def at(cls, path: Path | None) -> "KeyFolder":
        return cls(path or home() / "keys")

    def create(self) -> None:
        """Make a server's keys, and a client's that it admits. Keys that exist are kept."""
        if (self.path / "server.key_secret").exists():
            return
        if (self.path / "server.key").exists():
            raise InputError(f"{self.path} holds a client's keys for another server; choose another folder")
        (self.path / "allowed").mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)
        _make_pair(self.path, "server")
        self._admit(OWN_CLIENT, self.path)

    def add_client(self, name: str) -> Path:
        """Admit a new client, and give the folder to copy to its machine."""
        self.create()
        if self._allowed_file(name).exists():
            raise InputError(f"the client '{name}' already has a key in {self.path}; remove it first")
        folder = self.path / "clients" / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy(self.path / "server.key", folder)
        self._admit(name, folder)
        return folder

    def remove_client(self, name: str) -> None:
        if not self._allowed_file(name).exists():
            raise InputError(f"no client '{name}' has a key in {self.path}")
        self._allowed_file(name).unlink()
        shutil.rmtree(self.path / "clients" / name, ignore_errors=True)

    def allowed(self) -> dict[str, bytes]:
        """The public key of each client that is admitted now."""
        return {file.stem: _load(file)[0] for file in sorted(self.path.glob("allowed/*.key"))}

    def server_public(self) -> bytes:
        return _load(self.path / "server.key")[0]

    def pair(self, role: str) -> tuple[bytes, bytes]:
        """The public and the secret key of the `server` or the `client`."""
        file = self.path / f"{role}.key_secret"
        public, secret = _load(file)
        if secret is None:
            raise InputError(f"{file} holds no secret key")
        return public, secret

    def _allowed_file(self, name: str) -> Path:
        return self.path / "allowed" / f"{check_name(name, 'a client')}.key"

    def _admit(self, name: str, folder: Path) -> None:
        shutil.copy(_make_pair(folder, "client"), self._allowed_file(name))


def _make_pair(folder: Path, role: str) -> str:
    public, secret = create_certificates(folder, role)
    Path(secret).chmod(0o600)
    return public


def _load(file: Path) -> tuple[bytes, bytes | None]:
    if not file.exists():
        raise InputError(f"this TCP endpoint needs keys, and {file} is missing; `agentd keys` makes them")
    try:
        public, secret = load_certificate(file)
        for key in filter(None, (public, secret)):
            zmq.curve_public(key)  # Refuses what is not a key.
    except (OSError, ValueError, IndexError, zmq.ZMQError) as error:
        raise InputError(f"{file} cannot be read as a key: {error}") from error
    return public, secret
