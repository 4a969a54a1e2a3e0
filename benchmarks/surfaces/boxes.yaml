objective: dev/hierarchy/score
fixed: {root: person.n.01, epochs: 10, eval_every: 2}
search:
  box_dim: [2, 4, 8, 16, 32]
  strategy: [random, neighbors]
  gumbel_beta: {low: 0.05, high: 1, log: true}
  lr: {low: 3e-4, high: 3e-2, log: true}
  negative_weight: {low: 0.25, high: 4, log: true}
  parent_weight: {low: 0.03, high: 3, log: true}
