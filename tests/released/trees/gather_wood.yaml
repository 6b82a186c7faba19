version: 1
name: Gather wood
about: Chop until there is enough wood to make something.

params:
  to_make: required
  spare: 0
  planner: mpc

tree:
  until:
    enough: {item: log, to_make: $to_make, spare: $spare}
  retry: forever
  subtree: get_a_log.yaml
  with: {planner: $planner}
