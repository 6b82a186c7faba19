version: 1
name: Self-play
about: Earn a few logs to try commands with, in a world that ignores the starting inventory.

tree:
  timeout: 2000
  until: {has: {log: 4}}
  retry: forever
  subtree: get_a_log.yaml
