version: 1
name: Chop trees
about: Gather logs in a forest with an iron axe, as in MineRL's Treechop.

task:
  name: forest

params:
  logs: 64
  planner: mpc

tree:
  until:
    has: {log: $logs}
  retry: forever
  subtree: get_a_log.yaml
  with: {planner: $planner}
