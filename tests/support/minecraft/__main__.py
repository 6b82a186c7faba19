"""The stand-in as a process. It takes the options of launchClient.sh, and prints what MineRL waits for."""

import sys
import time

from support.minecraft.server import Game

game = Game(int(sys.argv[sys.argv.index("-port") + 1]))
print(f"***** Start MalmoEnvServer on port {game.port}\nCLIENT enter state: DORMANT", flush=True)
game.exit_requested.wait()
time.sleep(0.1)  # Lets the reply out.
