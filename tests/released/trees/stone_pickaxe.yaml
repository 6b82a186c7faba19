version: 1
name: Stone pickaxe
about: From empty hands to a stone pickaxe.

task:
  name: survival

params:
  pickaxes: 1
  wood_for: {wooden_pickaxe: 1, stone_pickaxe: 1}
  spare_logs: 1  # A new table, should the first be lost.

tree:
  sequence:
    - subtree: craft_pickaxe.yaml
      with: {wood_for: $wood_for, spare_logs: $spare_logs}
    - take_table:
      optional: true
    - name: Gather stone
      until:
        enough: {item: cobblestone, to_make: {stone_pickaxe: $pickaxes}}
      retry: 20
      subtree: dig.yaml
      with: {tool: wooden_pickaxe}
    - name: Make the stone pickaxe
      craft: {stone_pickaxe: $pickaxes}
      retry: 3
