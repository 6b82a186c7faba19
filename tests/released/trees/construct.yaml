version: 1
about: Build the surveyed blueprint. A subtree of the building trees.
params:
  policy: auto
task: {name: build}
tree:
  switch: $policy
  cases:
    auto:
      until: built
      selector:
        - {name: The DQN builds, build_with_dqn: {guard: true}}
        - {name: The planner takes over, build_with_planner: {blocks: 4}}
    dqn:
      build_with_dqn: {guard: false}
    planner: build_with_planner
    random:
      build_with_dqn: {guard: false, epsilon: 1}
