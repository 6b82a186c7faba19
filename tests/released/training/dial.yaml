params: {sleep: 0}
tree:
  reach: {sleep: $sleep}
