description: A toy kitchen taxonomy. Its sentences were written by a language model and are model-labelled.
trials: 6
fixed:
  taxonomy: taxonomy.csv
  train: sentences.csv
  epochs: 30
  targets_per_episode: 8
  max_false_containment: 0.1
search:
  box_dim: [2, 4, 8]
  negative_weight: {low: 2, high: 16, log: true}
  lr: {low: 1e-3, high: 1e-2, log: true}
start: [{box_dim: 8}, {box_dim: 4}, {box_dim: 2}]   # These run first, and are never pruned.
