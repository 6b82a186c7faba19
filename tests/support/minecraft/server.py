"""Listens as the game does, and breaks where a test tells it to."""

import socket
import socketserver
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

from support.minecraft.malmo_mission import MalmoMission

HELLO = b"<MalmoEnv0.37.0/>"
YES, NO = struct.pack("!I", 1), struct.pack("!I", 0)


@dataclass
class Fault:
    """Strikes once, at the message that starts with `at`, after `after` of them have passed."""

    at: bytes
    after: int = 0
    hang: bool = False
    """Keep the client waiting until `released` is set, and not cut the connection."""

    def __post_init__(self):
        self.struck, self.released = threading.Event(), threading.Event()

    def strikes(self, message):
        if self.struck.is_set() or not message.startswith(self.at):
            return False
        self.after -= 1
        return self.after < 0


class Game(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Connection)
        self.port = self.server_address[1]
        self.mission = None
        self.missions = []
        self.saves = []
        """The Malmo missions whose worlds are still on the disk."""
        self.accepts_missions = True
        """The mod answers a mission that it cannot read as it does when it is busy."""
        self.faults = []
        self.exit_requested = threading.Event()
        self.lock = threading.Lock()
        self.connections = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def fail(self, at, **how):
        self.faults.append(Fault(at, **how))
        return self.faults[-1]

    def server_close(self):
        self.shutdown()
        super().server_close()
        for fault in self.faults:
            fault.released.set()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, message, receive):
        if message.startswith(b"<MissionInit"):
            return self._start(message, receive().decode().split(":"))
        if message == b"<Quit/>":
            was_running = self.mission and not self.mission.done
            if was_running:
                self.mission.done = True
            return [NO if was_running else YES]
        if message == b"<Status/>":
            return [b"{}"]
        if message.startswith(b"<Exit>"):
            self.exit_requested.set()
        if message.startswith((b"<Exit>", b"<Close>")):
            return [YES]
        if message == b"<Peek/>":
            return self.mission.peek()
        if message == b"<StepServer></StepServer>":
            return self.mission.step_server()
        if message.startswith(b"<Step0>"):
            receive()  # The turn key.
        commands = message[message.index(b">") + 1 : message.rindex(b"</")].decode()
        return self.mission.step([line for line in commands.split("\n") if line])

    def _start(self, xml, token):
        from_minerl = len(token) > 4
        turn_key = [] if from_minerl else [b""]
        if self.mission and not self.mission.done:
            self.mission.done = from_minerl  # The release of Malmo 0.37.0 plays on.
            return [NO, *turn_key]
        if not self.accepts_missions:
            return [NO, *turn_key]
        mission = ElementTree.fromstring(xml).find("{*}Mission")
        if from_minerl:
            from support.minecraft.minerl_mission import MineRLMission  # Loads the simulator.

            self.mission = MineRLMission(mission, int(token[5]) if len(token) > 5 else 0)
        else:
            self.mission = MalmoMission(mission)
            self.saves = [*(each for each in self.saves if not each.is_temporary), self.mission]
        self.missions.append(self.mission)
        return [YES, *turn_key]


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(OSError, struct.error):
            assert self.receive() == HELLO
            while (message := self.receive()) != b"<Disconnect/>" and self.survives(message):
                with self.server.lock:
                    replies = self.server.answer(message, self.receive)
                self.wfile.write(b"".join(struct.pack("!I", len(reply)) + reply for reply in replies))

    def receive(self):
        return self.rfile.read(struct.unpack("!I", self.rfile.read(4))[0])

    def survives(self, message):
        for fault in self.server.faults:
            if fault.strikes(message):
                fault.struck.set()
                return fault.hang and fault.released.wait()
        return True
