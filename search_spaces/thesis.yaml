description: >-
  The thesis's comparison: three data sets, ProtoBox with both strategies, and both baselines.
  It needs GPUs.
trials: 12
objective: dev/wsd/accuracy   # The baselines have no hierarchy score.
prune: false
fixed:
  dev: semeval2007
  test: all
  max_examples: null
  pooling: last
  hidden: 0
  box_dim: 128
  n_c: 128
  rivals: false
  n_s: 5
  n_q: 20
  targets_per_episode: 1
  negative_weight: null
  parent_weight: 0
  sense_weight: 0
  epochs: 100
  eval_every: 5
  rule: thesis
  prototype_examples: null
  max_false_containment: 1    # The thesis has no such limit.
  # The thesis states no optimiser or temperature. The rates are from its authors' later code.
  lr: 1e-5
  encoder_lr: 1e-5
  lr_decay: false
search:
  root: [living_thing.n.01, artifact.n.01, entity.n.01]
  model: [protobox, metricwsd, bert_nn]
  strategy: [random, neighbors]
  beta: [0.5, 0.7, 0.9]
  train_layers: {values: [all], when: {model: [protobox, metricwsd]}}
  select_by: {values: [dev/hierarchy/score], when: {model: protobox}}
