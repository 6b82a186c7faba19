version: 1
name: Stone pickaxe
about: From empty hands to a stone pickaxe.

task:
  name: survival

params:
  pickaxes: 1
  wood_for: {wooden_pickaxe: 1, stone_pickaxe: 1}
  spare_logs: 1  # A new table, should the first be lost.
  fuel_logs: 0   # Those of the spare logs that are worth going back for.

# A stage that is already done is skipped, so a restart goes on where the agent was.
tree:
  selector:
    - has: {stone_pickaxe: $pickaxes}
    - sequence:
        - selector:
            - [{has: wooden_pickaxe}, {enough: {item: log, to_make: $wood_for, spare: $fuel_logs}}]
            - subtree: craft_pickaxe.yaml
              with: {wood_for: $wood_for, spare_logs: $spare_logs}
        - selector:
            - &enough_stone {enough: {item: cobblestone, to_make: {stone_pickaxe: $pickaxes}}}
            - sequence:
                - take_table:
                  if: {invert: {has: crafting_table}}
                  optional: true
                - name: Gather stone
                  until: *enough_stone
                  retry: 20
                  subtree: dig.yaml
                  with: {tool: wooden_pickaxe}
        - name: Make the stone pickaxe
          craft: {stone_pickaxe: $pickaxes}
          retry: 3
