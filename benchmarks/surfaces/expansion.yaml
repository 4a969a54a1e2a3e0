objective: dev/hypernym/geometry/mrr
fixed: {epochs: 10, eval_every: 10}
search:
  box_dim: [4, 8, 16, 32]
  hidden: [32, 128, 512]
  gumbel_beta: {low: 0.05, high: 1, log: true}
  lr: {low: 3e-4, high: 3e-2, log: true}
  parent_weight: {low: 0.1, high: 10, log: true}
  dropout: [0, 0.1, 0.3, 0.5]
