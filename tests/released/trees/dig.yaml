version: 1
name: Dig
about: Dig a little further, down if that is possible and on the level if not.

params:
  tool: required
  depth: 40

tree:
  sequence:
    - equip: $tool
    - while: {holding: $tool}
      selector:
        - leave_water:
          if: in_water
        - dig_down: $depth
          if: {invert: {deeper_than: $depth}}
        - tunnel: 3
