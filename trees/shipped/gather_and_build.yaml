version: 1
name: Gather and build
about: From empty hands to a roofed hut. It runs only in the simulator, which shows the builder its site.

task:
  name: homestead
  max_ticks: 18000

params:
  blueprint: hut.yaml
  policy: auto
  plot: 1       # another number asks for another hut
  clear: false  # demolish what has been put in the way of a hut that was begun

tree:
  selector:
    - plot_finished: {blueprint: $blueprint, plot: $plot}
    - sequence:
        - plot_free: {blueprint: $blueprint, plot: $plot}
        # Started again, it gathers only what the hut still lacks, and goes back to its plot.
        - name: Get ready
          until: {ready_to_build: {blueprint: $blueprint, plot: $plot}}
          sequence:
            - name: Gather wood
              until: {enough_to_build: {blueprint: $blueprint, plot: $plot}}
              retry: forever
              selector:
                - {subtree: get_a_log.yaml, while: clear_of_builds}
                - leave_build
            - name: Make planks
              retry: 3
              craft_blocks: {blueprint: $blueprint, plot: $plot}
            - name: Find a site
              retry: forever
              sequence:
                - {leave_water: , if: in_water, optional: true}
                - if: stuck
                  optional: true
                  selector:
                    - {get_free: , while: clear_of_builds}
                    - leave_build
                - selector:
                    - claim_site: {blueprint: $blueprint, plot: $plot}
                    - [move_on, {claim_site: {blueprint: $blueprint, plot: $plot}}]
        - survey: {blueprint: $blueprint, clear: $clear}
        - name: Level it
          level_site:
        - subtree: construct.yaml
          with: {policy: $policy}
