version: 1
about: Build a blueprint, or finish one that is partly built.
params:
  blueprint: required  # a file, or a shipped example such as house.yaml
  policy: auto         # auto, dqn or planner
  origin: [0, 0, 0]
  rotate: 0            # degrees, clockwise from above
  substitute: {}       # {oak_stairs: oak_planks, "*_wool": white_wool}
  skip: []             # [water, "*_door"]
  scaffold: dirt
task: {name: build}
tree:
  - survey:
      blueprint: $blueprint
      origin: $origin
      rotate: $rotate
      substitute: $substitute
      skip: $skip
      scaffold: $scaffold
  - subtree: construct.yaml
    with: {policy: $policy}
