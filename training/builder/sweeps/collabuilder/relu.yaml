# ReLU in place of ELU. It sees only the window, and learns by our method.
version: 1
job: builder
minutes: 2
settings:
  senses: {window: [9, 3], coarse_map: false}
  network:
    convolutions:
      - {filters: 16, kernel: [3, 2, 3]}
      - {filters: 8, kernel: [3, 1, 3]}
    dense: [32, 16]
    dueling: false
    advantage: []
    activation: relu
