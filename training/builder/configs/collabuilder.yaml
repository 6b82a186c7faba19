# Collabuilder's published settings for its plain network: no replay, mask, map or teacher.
# Three of its slips are not repeated: the update is true double Q-learning, an episode's last state is
# not bootstrapped, and the distance reward rises as a missing block gets nearer.
version: 1
job: builder
settings:
  senses: {window: [9, 3], coarse_map: false, mask: false}
  network:
    convolutions:
      - {filters: 16, kernel: [3, 2, 3]}
      - {filters: 8, kernel: [3, 1, 3]}
    dense: [32, 16]
    dueling: false
    advantage: []
    activation: elu
  rewards: {step: -0.002, distance: 0.001, facing: 0.001, correct: 0.5, extra: -0.5, leave: -1, complete: 1}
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
  lessons:  # each is passed by 15 successes in a row, and failed after 4,000 episodes
    - {blueprints: scattered, blocks: 10, random_start: true, max_steps: 100, target: 3}
    - {blueprints: floor_plan, layers: [2], max_steps: 1500, target_share: 0.8}
    - {blueprints: floor_plan, layers: [4], max_steps: 1500, target_share: 0.8}
