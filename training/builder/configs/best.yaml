# The settings of the shipped weights, which are also the defaults. Copy this file to start your own.
version: 1
job: builder
minutes: 10
settings:
  senses: {window: [7, 3], block_types: 1, coarse_map: true, mask: true, attack: false}
  network:
    convolutions:
      - {filters: 24, kernel: [3, 3, 3]}
      - {filters: 48, kernel: [3, 1, 3]}
    map_layers: [160]
    dense: [256, 128]
    dueling: true
    value: [32]
    advantage: [64]
    activation: relu
  rewards: {step: -0.002, distance: 0, facing: 0, correct: 0.2, extra: -0.2, leave: -1, complete: 1}
  learning:
    discount: 0.9
    rate: 0.001
    final_rate: 0.00002
    double: true
    refresh: 200
    sites: 256
    batch: 256
    replay: 200000
    epsilon: [0.05, 0.01]
  teacher: {weight: 1, margin: 0.5, keep_mastered: 0.1}
  place_depth: 4
  lessons:
    - {blueprints: scattered, random_start: true, max_steps: 150, patience: 30, target_share: 0.8, cap: 20000}
    - {blueprints: floor_plan, layers: [2], patience: 50, target_share: 0.8}
    - {blueprints: floor_plan, layers: [4], patience: 50, target_share: 0.8}
    - blueprints: floor_plan
      sizes: [[16, 8, 16], [10, 8, 10], [16, 8, 16], [24, 8, 24], [13, 8, 19]]
      layers: [2, 3, 4, 4, 4, 5]
      patience: 70
      successes: null  # until the budget is spent
