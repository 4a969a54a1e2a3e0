description: Taxonomy expansion from an ontology alone, with no labelled sentences.
trials: 2
objective: dev/hypernym/mrr
fixed:
  taxonomy: instruments.obo
  eval_every: 20   # Only the last epoch is scored: a small dev set cannot choose one.
  hidden: 512
  dropout: 0.3
  parent_weight: 3
  lr: 0.003
search:
  box_dim: [8, 32]
