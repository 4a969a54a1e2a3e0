description: The best recipe on dev for living_thing.n.01, refitted on all of its training data before testing.
trials: 1
objective: dev/hypernym/mrr
fixed:
  root: living_thing.n.01
  dev: semcor
  refit: true
  rule: discourse
  glosses: true
  eval_every: 100   # Only the last epoch is scored.
  epochs: 30
  box_dim: 8
  n_c: 512
  n_s: 2
  n_q: 1
  targets_per_episode: 128
  hidden: 512
  dropout: 0.5
  parent_weight: 3
  sense_weight: 0.03
  gumbel_beta: 0.3
  lr: 0.002
