version: 1
name: Courtyard
about: Walls on a slab. The four basic verbs are enough, so the DQN can build it alone.
legend: {S: stone, B: bricks, C: cobblestone}
layers:
  - |
    ..........
    .SSSSSSSS.
    .SSSSSSSS.
    .SSSSSSSS.
    .SSSSSSSS.
    .SSSSSSSS.
    .SSSSSSSS.
    .SSSSSSSS.
    .SSSSSSSS.
    ..........
  - repeat: 2
    rows: |
      ..........
      .BBBBBBBB.
      .B...C..B.
      .B...C..B.
      .B...CCCB.
      .B......B.
      .B......B.
      .B......B.
      .BBBBBBBB.
      ..........
