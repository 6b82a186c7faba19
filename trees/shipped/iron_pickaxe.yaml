version: 1
name: Iron pickaxe
about: From empty hands to an iron pickaxe, as in MineRL's ObtainIronPickaxe.

task:
  name: survival

# A stage that is already done is skipped, so a restart goes on where the agent was.
tree:
  selector:
    - has: iron_pickaxe
    - sequence:
        - name: Get stone pickaxes
          selector:
            - - &enough_iron {enough: {item: iron_ore, to_make: iron_pickaxe}}
              - &enough_stone {enough: {item: cobblestone, to_make: iron_pickaxe}}
            - name: The mine is begun
              sequence:
                - has: stone_pickaxe
                - selector: [&deep {deeper_than: 20}, {has: {cobblestone: 64}}]
            # The search for iron wears out two or three stone pickaxes, and the furnace burns wood.
            - subtree: stone_pickaxe.yaml
              with:
                pickaxes: 3
                wood_for: {wooden_pickaxe: 1, stone_pickaxe: 3, iron_pickaxe: 1}
                spare_logs: 3
                fuel_logs: 2
        - name: Have wood for the handle and the furnace
          selector:
            - *deep
            - subtree: gather_wood.yaml
              with: {to_make: iron_pickaxe, spare: 2}
        - selector:
            - *enough_iron
            - sequence:
                - take_table:
                  if: {invert: {has: crafting_table}}
                  optional: true
                - name: Gather iron
                  until: *enough_iron
                  retry: forever
                  selector:
                    - if: {sees: iron_ore}
                      sequence:
                        - equip: stone_pickaxe
                        - mine: iron_ore
                    - until: {sees: iron_ore}
                      subtree: dig.yaml
                      with: {tool: stone_pickaxe}
        - name: Gather stone for the furnace
          until: *enough_stone
          retry: 20
          subtree: dig.yaml
          with: {tool: stone_pickaxe}
        - name: Make the iron pickaxe
          retry: 3
          sequence:
            - smelt: {iron_ingot: 3}
            - craft: iron_pickaxe
