version: 1
name: Get a log
about: Find a tree and take one log from it, leaving water and pits on the way.

params:
  planner: mpc

tree:
  # Without memory, the first branch is tried on every tick and interrupts the second.
  memory: false
  selector:
    - leave_water:
      if: in_water
    - selector:
        - sequence:
            - search
            - chop: $planner
        - get_free:
          if: stuck
