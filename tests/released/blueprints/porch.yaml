version: 1
name: Porch
about: Every way to type a layer.
legend:
  C: cobblestone
  L: Minecraft:Oak_Log[axis=y]
  S: oak_stairs[half=top,facing=east]
  "#": somemod:frosted_glass
layers:
  - |
    CCCC
    CCC
  - repeat: 2
    rows: |
      L..#
  - [.S, "...S"]
