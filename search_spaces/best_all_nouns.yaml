description: WSD over every noun sense of WordNet, each represented by its definition and examples.
trials: 1
objective: dev/wsd/accuracy
fixed:
  root: entity.n.01
  inventory: taxonomy
  dev: semcor
  refit: true
  rule: discourse
  prototype_examples: 100
  eval_every: 100   # Only the last epoch is scored.
  epochs: 4
  box_dim: 16
  n_c: 512
  targets_per_episode: 128
  hidden: 512
  dropout: 0.5
  parent_weight: 2
  sense_weight: 0.3
  gumbel_beta: 0.3
  lr: 0.003
