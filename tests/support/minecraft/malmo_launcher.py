"""Stands in for Malmo's launchClient.sh, Gradle and the mod's start. It stops where they would.

Run as `malmo_launcher.py FOLDER OPTION...`, where FOLDER is the checkout's `Minecraft`. It opens no port,
and prints the one that the game would listen on and the greeting that it would expect there.
"""

import argparse
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("folder", type=Path)
parser.add_argument("-port", type=int, default=0)
parser.add_argument("-env", action="store_true")
parser.add_argument("-replaceable", action="store_true")
options = parser.parse_args()

# build.gradle reads the mod's version from this file.
properties = options.folder / "src/main/resources/version.properties"
if not properties.exists():
    sys.exit("there is no version.properties")
version = dict(line.split("=") for line in properties.read_text().split())["malmomod.version"]

# The mod wants three numbers, of which every schema must have the first two.
schemas = {
    ElementTree.parse(path).getroot().get("version") for path in options.folder.glob("../Schemas/*.xsd")
}
if version.count(".") != 2 or schemas != {version.rpartition(".")[0]}:
    sys.exit(f"the schemas do not have the version {version}")

# Without -env it speaks Malmo's older protocol.
print(json.dumps({"port": options.port, "hello": f"<MalmoEnv{version}/>" if options.env else None}))
