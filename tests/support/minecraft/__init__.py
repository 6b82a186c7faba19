"""A stand-in for Minecraft: the game's side of the TCP protocols of minerl and malmoenv."""
