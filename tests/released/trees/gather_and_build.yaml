version: 1
name: Gather and build
about: From empty hands to a roofed hut. It runs only in the simulator, which shows the builder its site.

task:
  name: homestead
  max_ticks: 18000

params:
  blueprint: hut.yaml
  policy: auto

tree:
  - name: Gather wood
    until: {enough_to_build: $blueprint}
    retry: forever
    subtree: get_a_log.yaml
  - name: Make planks
    retry: 3
    craft_blocks: $blueprint
  - name: Find a site
    retry: forever
    sequence:
      - {leave_water: , if: in_water, optional: true}
      - {get_free: , if: stuck, optional: true}
      - selector:
          - claim_site: $blueprint
          - [move_on, {claim_site: $blueprint}]
  - survey:
      blueprint: $blueprint
      substitute: {"*_planks": planks}
  - name: Level it
    clear_site:
  - subtree: construct.yaml
    with: {policy: $policy}
