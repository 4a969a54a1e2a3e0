description: Balls against boxes, on the toy kitchen taxonomy.
trials: 16
objective: dev/hierarchy/average_precision
factors: [model]
fixed:
  taxonomy: ../kitchen/taxonomy.csv   # Without these two lines it runs on WordNet and SemCor.
  train: ../kitchen/sentences.csv
  targets_per_episode: 8
search:
  model: [protobox, balls.py:Balls]
  gumbel_beta: {low: 0.1, high: 1, log: true}        # Each applies to its own geometry only.
  ball_temperature: {low: 0.15, high: 1.5, log: true}
