description: The best recipe on dev for artifact.n.01, refitted on all of its training data before testing.
trials: 1
objective: dev/hypernym/mrr
fixed:
  root: artifact.n.01
  dev: semcor
  refit: true
  rule: discourse
  glosses: true
  eval_every: 100   # Only the last epoch is scored.
  epochs: 20
  box_dim: 8
  n_c: 256
  targets_per_episode: 64
  hidden: 512
  dropout: 0.3
  parent_weight: 0.3
  sense_weight: 0.1
  gumbel_beta: 0.3
  lr: 0.003
