"""A folder of CURVE keys, in ZeroMQ's certificate format.

A server needs `server.key_secret`, and admits the clients that have a public key in `allowed/`.
A client needs `client.key_secret` and the server's public `server.key`.
"""

import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import zmq
from zmq.auth.certs import create_certificates, load_certificate

from agentd.base.errors import InputError
from agentd.base.files import has_content, home, refusal, replacing
from agentd.base.text import check_name

OWN_CLIENT = "local"
CLIENT_FILES = ("server.key", "client.key_secret")


@dataclass(frozen=True)
class KeyFolder:
    path: Path

    @classmethod
    def at(cls, path: Path | None) -> "KeyFolder":
        return cls(path or home() / "keys")

    def create(self, force: bool = False) -> None:
        """Make a server's keys, and a client's that it admits. A server's keys that exist are kept."""
        if has_content(self.path / "server.key_secret"):
            return
        if all(has_content(self.path / name) for name in CLIENT_FILES) and not force:
            raise InputError(f"{self.path} holds a client's keys for another server; choose another folder")
        if self.path.is_dir() and not any(self.path.iterdir()):
            self.path.chmod(0o700)
        # The server's secret comes last: with it, the folder counts as whole.
        _write_all(self._admitted(OWN_CLIENT, self.path) | _new_pair(self.path, "server"), force)

    def add_client(self, name: str, force: bool = False) -> Path:
        """Admit a new client, and give the folder to copy to its machine."""
        self.create(force)
        if has_content(self._allowed_file(name)):
            raise InputError(f"the client '{name}' already has a key in {self.path}; remove it first")
        folder, server = self.path / "clients" / name, (self.path / "server.key").read_bytes()
        _write_all({folder / "server.key": server} | self._admitted(name, folder), force)
        return folder

    def remove_client(self, name: str) -> None:
        if not self._allowed_file(name).exists():
            raise InputError(f"no client '{name}' has a key in {self.path}")
        folder, admitted = self.path / "clients" / name, self._allowed_file(name).read_bytes()
        self._allowed_file(name).unlink()
        with suppress(OSError):  # The folder may be gone, or hold files of the user's.
            if (folder / "client.key").read_bytes() == admitted:
                for file in (*CLIENT_FILES, "client.key"):
                    (folder / file).unlink(missing_ok=True)
                folder.rmdir()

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

    def _admitted(self, name: str, folder: Path) -> dict[Path, bytes]:
        pair = _new_pair(folder, "client")
        return pair | {self._allowed_file(name): pair[folder / "client.key"]}


def _new_pair(folder: Path, role: str) -> dict[Path, bytes]:
    """The public key's file, then the secret one's."""
    with tempfile.TemporaryDirectory() as scratch:
        files = map(Path, create_certificates(scratch, role))
        return {folder / file.name: file.read_bytes() for file in files}


def _write_all(files: dict[Path, bytes], force: bool) -> None:
    """No file gets its name until all are written, so a full disk leaves none. They get them in order."""
    if (taken := next(filter(has_content, files), None)) and not force:
        raise refusal(taken)
    with ExitStack() as drafts:
        for path, data in reversed(files.items()):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = drafts.enter_context(replacing(path))
            if path.suffix == ".key_secret":
                draft.chmod(0o600)
            draft.write_bytes(data)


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
