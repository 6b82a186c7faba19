version: 1
name: Self-play
about: One episode of the inventory model's training.

tree:
  sequence:
    # Some worlds ignore the starting inventory that self-play asks for. There it earns a few logs first.
    - if: {invert: has_anything}
      optional: true
      timeout: 2000
      until: {has: {log: 4}}
      retry: forever
      subtree: get_a_log.yaml
    - try_commands
