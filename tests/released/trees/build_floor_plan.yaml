version: 1
about: Build a floor plan that the simulator draws from the seed. For `agentd eval`, and the builder's gate.
params:
  policy: auto
  size: [16, 8, 16]
  layers: [2, 4]  # each plan has one of these heights
  materials: 1
task:
  name: build
  size: $size
  options:
    floor_plan: {layers: $layers, materials: $materials}
tree:
  - survey
  - subtree: construct.yaml
    with: {policy: $policy}
