version: 1
name: House
about: Two storeys with stairs, windows, a chimney and a pitched roof with eaves, in 12 materials.
legend:
  B: bricks
  C: cobblestone
  G: glass
  K: bookshelf
  L: oak_log
  M: mossy_cobblestone
  N: nether_bricks
  O: glowstone
  P: oak_planks
  S: stone
  T: stone_bricks
  W: white_wool
layers:
  - |
    ....MMM....
    .CCCCCCCCC.
    .CSSSSSSSC.
    .CSSSSSSSC.
    .CSSSSSSSC.
    .CSSSSSSSC.
    .CSSSSSSSC.
    .CCCCCCCCC.
    ...........
  - |
    ...........
    .LTTT.TTTL.
    .T.......T.
    .T.......T.
    .T.......T.
    .TK......T.
    .TK.P....T.
    .LTTTTTTTL.
    ...........
  - |
    ...........
    .LTGT.TGTL.
    .T.......T.
    .T.......T.
    .G.......G.
    .TK......T.
    .TK..P...T.
    .LTGTTTGTL.
    ...........
  - |
    ...........
    .LTTTOTTTL.
    .T.......T.
    .T.......T.
    .T.......T.
    .T.......T.
    .T....P..T.
    .LTTTTTTTL.
    ...........
  - |
    ...........
    .LLLLLLLLL.
    .LPPPPPPPL.
    .LPPPPPPPL.
    .LPPPPPPPL.
    .LPPPPPPPL.
    .LPP...PPL.
    .LLLLLLLLL.
    ...........
  - |
    ...........
    .LWWWWWWWL.
    .W.......W.
    .W.......W.
    .W.......W.
    .W......BW.
    .W.......W.
    .LWWWWWWWL.
    ...........
  - |
    ...........
    .LWGWGWGWL.
    .W.......W.
    .W.......W.
    .G.......G.
    .W......BW.
    .W.......W.
    .LWGWWWGWL.
    ...........
  - |
    NNNNNNNNNNN
    .LWWWWWWWL.
    .W.......W.
    .W.......W.
    .W.......W.
    .W......BW.
    .W.......W.
    .LWWWWWWWL.
    NNNNNNNNNNN
  - |
    ...........
    NNNNNNNNNNN
    .P.......P.
    .P.......P.
    .P.......P.
    .P......BP.
    .P.......P.
    NNNNNNNNNNN
    ...........
  - |
    ...........
    ...........
    NNNNNNNNNNN
    .P.......P.
    .P.......P.
    .P......BP.
    NNNNNNNNNNN
    ...........
    ...........
  - |
    ...........
    ...........
    ...........
    NNNNNNNNNNN
    .P.......P.
    NNNNNNNNBNN
    ...........
    ...........
    ...........
  - |
    ...........
    ...........
    ...........
    ...........
    NNNNNNNNNNN
    ........B..
    ...........
    ...........
    ...........
  - |
    ...........
    ...........
    ...........
    ...........
    ...........
    ........B..
    ...........
    ...........
    ...........
