version: 1
name: Hut
about: One room with a doorway and a flat roof.
legend: {P: oak_planks}
layers:
  - repeat: 2
    rows: |
      PP.PP
      P...P
      P...P
      P...P
      PPPPP
  - |
    PPPPP
    PPPPP
    PPPPP
    PPPPP
    PPPPP
