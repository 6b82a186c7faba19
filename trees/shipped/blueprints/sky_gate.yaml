version: 1
name: Sky gate
about: An arch, and a lamp that floats above it. Only scaffolding gets there.
legend: {Q: quartz_block, O: obsidian, G: glowstone}
layers:
  - |
    OO...OO
  - repeat: 3
    rows: |
      Q.....Q
  - |
    QQ...QQ
  - |
    .QQQQQ.
  - repeat: 2
    rows: |
      .......
  - |
    ...G...
