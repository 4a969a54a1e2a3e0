description: Do boxes hold WordNet's verbs, with their 559 roots joined under one?
trials: 6
objective: dev/hierarchy/score
fixed:
  root: verbs
  glosses: true
  hidden: 512
  dropout: 0.3
  epochs: 12
  eval_every: 2
  n_c: 512
  targets_per_episode: 128
  parent_weight: 1
  sense_weight: 0.3
search:
  box_dim: [8, 16, 32]
  strategy: [random, neighbors]
  beta: [0.5, 0.7, 0.9]
  lr: {low: 1e-3, high: 6e-3, log: true}
start: [{box_dim: 32}, {box_dim: 16}, {box_dim: 8}]
