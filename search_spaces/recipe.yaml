description: Which recipe answers the three tasks best? The best_* spaces grew from its leaders.
trials: 20
objective: [dev/hypernym/mrr, dev/wsd/accuracy, dev/new_sense/f1]
fixed:
  root: living_thing.n.01
  dev: semcor
  glosses: true
  hidden: 512
  eval_every: 100   # Only the last epoch is scored, to avoid selection bias.
search:
  epochs: [20, 40]
  box_dim: [4, 8, 16, 32]
  n_c: [256, 512]
  targets_per_episode: [64, 128]
  strategy: [random, neighbors]
  dropout: [0.3, 0.5]
  parent_weight: {low: 0.1, high: 3, log: true}
  sense_weight: {low: 0.03, high: 1, log: true}
  gumbel_beta: {low: 0.1, high: 1, log: true}
  lr: {low: 1e-3, high: 6e-3, log: true}
