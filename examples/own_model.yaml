about: Make sticks and a table from two logs, with a model of our own.
task: {name: survival, inventory: {log: 2}, max_ticks: 40}
tree:
  my_craft:
  until: {has: {stick: 4, crafting_table: 1}}
