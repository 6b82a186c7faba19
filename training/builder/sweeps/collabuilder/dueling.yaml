# A dueling head in place of the plain one. It sees only the window, and learns by our method.
version: 1
job: builder
minutes: 2
settings:
  senses: {window: [9, 3], coarse_map: false}
  network:
    convolutions:
      - {filters: 16, kernel: [3, 2, 3]}
      - {filters: 8, kernel: [3, 1, 3]}
    dense: [32]
    dueling: true
    value: [16]
    advantage: [16]
    activation: elu
