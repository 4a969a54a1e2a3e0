description: The best recipe on dev for entity.n.01, refitted on all of its training data before testing.
trials: 1
objective: dev/hypernym/mrr
fixed:
  root: entity.n.01
  dev: semcor
  refit: true
  rule: discourse
  learn_novelty: true
  prototype_examples: 100
  glosses: true
  eval_every: 100   # Only the last epoch is scored.
  epochs: 24
  box_dim: 16
  n_c: 512
  targets_per_episode: 128
  hidden: 512
  dropout: 0.5
  parent_weight: 2
  sense_weight: 0.3
  gumbel_beta: 0.3
  lr: 0.003
