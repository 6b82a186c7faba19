version: 1
name: Iron pickaxe
about: From empty hands to an iron pickaxe, as in MineRL's ObtainIronPickaxe.

task:
  name: survival

tree:
  sequence:
    # The search for iron wears out two or three stone pickaxes, and the furnace burns any wood it finds.
    - subtree: stone_pickaxe.yaml
      with:
        pickaxes: 3
        wood_for: {wooden_pickaxe: 1, stone_pickaxe: 3, iron_pickaxe: 1}
        spare_logs: 3
    - take_table:
      optional: true
    - name: Gather iron
      until:
        enough: {item: iron_ore, to_make: iron_pickaxe}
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
      until:
        enough: {item: cobblestone, to_make: iron_pickaxe}
      retry: 20
      subtree: dig.yaml
      with: {tool: stone_pickaxe}
    - name: Make the iron pickaxe
      retry: 3
      sequence:
        - smelt: {iron_ingot: 3}
        - craft: iron_pickaxe
