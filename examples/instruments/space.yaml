description: Taxonomy expansion from an ontology alone, with no labelled sentences.
trials: 2
objective: dev/hypernym/mrr
fixed:
  taxonomy: instruments.obo
  max_false_containment: 1   # The objective is a task metric, which needs no constraint.
  eval_every: 20             # Only the last epoch is scored: a small dev set cannot choose one.
  hidden: 512
  dropout: 0.3
  parent_weight: 3
  lr: 0.003
search:
  box_dim: [8, 32]
