description: A study of under a minute, to see that everything works.
trials: 4
factors: [box_dim]
fixed:
  root: structure.n.01
  epochs: 10
  targets_per_episode: 16
  negative_weight: 4
search:
  box_dim: [2, 8]
  n_c: [32, 64]
  strategy: [random, neighbors]
  beta: [0.5, 0.7, 0.9]
  lr: {low: 1e-3, high: 1e-2, log: true}
