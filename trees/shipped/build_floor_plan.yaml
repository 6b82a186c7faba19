version: 1
about: Build a floor plan that the simulator draws from the seed. For `agentd eval`, and the builder's gate.
params:
  policy: auto
  size: [16, 8, 16]
  layers: [2, 4]  # each plan has one of these heights
  materials: 1
  clear: false    # demolish what stands in the plan's way
task:
  name: build
  size: $size
  options:
    floor_plan: {layers: $layers, materials: $materials}
tree:
  - survey: {clear: $clear}
  - subtree: construct.yaml
    with: {policy: $policy}
