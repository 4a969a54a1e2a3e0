description: What do N_C and the strategy do with one target in a step, as in the thesis?
trials: 28
objective: dev/hierarchy/score
factors: [n_c, strategy]
fixed:
  root: living_thing.n.01
  targets_per_episode: 1
  rivals: false
  n_s: 5
  n_q: 20
  epochs: 4   # An epoch has about 1,450 steps, at every level.
  lr: 0.002
search:
  n_c: [64, 256]
  strategy: [random, neighbors]
