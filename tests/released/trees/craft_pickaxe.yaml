version: 1
name: Wooden pickaxe
about: From empty hands to a wooden pickaxe.

task:
  name: survival

params:
  wood_for: wooden_pickaxe  # The stone and iron trees ask for more.
  spare_logs: 0
  planner: mpc

tree:
  retry: 3
  sequence:
    - name: Gather wood
      subtree: gather_wood.yaml
      with: {to_make: $wood_for, spare: $spare_logs, planner: $planner}
    - name: Make the pickaxe
      craft: wooden_pickaxe
