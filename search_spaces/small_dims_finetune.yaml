description: The question of small_dims with the whole encoder trained. It needs a GPU.
trials: 72
objective: dev/hierarchy/score
factors: [box_dim, n_c, strategy]
replicate: {top_k: 3, seed_count: 3}
fixed:
  root: living_thing.n.01
  train_layers: all
  epochs: 20
search:
  box_dim: [2, 4, 8, 16, 32, 128]
  n_c: [64, 128, 256]
  strategy: [random, neighbors]
  beta: [0.5, 0.7, 0.9]
  gumbel_beta: {low: 0.05, high: 1, log: true}
  lr: {low: 3e-4, high: 1e-2, log: true}
  encoder_lr: {low: 5e-6, high: 1e-4, log: true}
