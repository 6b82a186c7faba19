# Collabuilder's published settings for its dueling network, with the mends listed in collabuilder.yaml.
version: 1
job: builder
settings:
  senses: {window: [7, 3], coarse_map: false, mask: false, attack: true}
  network:
    convolutions:
      - {filters: 32, kernel: [5, 3, 5]}
      - {filters: 64, kernel: [3, 1, 3]}
    dense: []
    dueling: true
    value: [32]
    advantage: [64]
    activation: elu
  rewards: {step: -0.005, distance: 0.002, facing: 0.0022, correct: 2, extra: -0.15, leave: -1, complete: 5}
  learning:
    discount: 0.95
    rate: 0.001
    final_rate: 0.001
    refresh: 10
    sites: 1
    batch: 1
    replay: 1
    epsilon: [0.8, 0.005]
  teacher: {weight: 0}
  lessons:  # The targets are the plain network's, scaled to the larger reward for a block.
    - {blueprints: scattered, sizes: [[10, 5, 10]], random_start: true, max_steps: 100, target: 12, successes: 25}
    - {blueprints: floor_plan, sizes: [[10, 5, 10]], layers: [2], max_steps: 1500, target_share: 0.8, successes: 25}
    - {blueprints: floor_plan, sizes: [[10, 5, 10]], layers: [4], max_steps: 1500, target_share: 0.8, successes: 25}
