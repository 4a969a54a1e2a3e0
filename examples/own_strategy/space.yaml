description: Nearest negatives and a volume penalty against the built-in episodes and loss.
trials: 24
objective: dev/hierarchy/average_precision
factors: [strategy, extra_loss]
fixed:
  taxonomy: ../kitchen/taxonomy.csv   # Without these two lines it runs on WordNet and SemCor.
  train: ../kitchen/sentences.csv
  n_c: 12                             # The toy kitchen trains on only 26 senses.
  targets_per_episode: 8
  eval_every: 5
search:
  strategy: [random, neighbors, nearest.py:NearestNegatives]
  extra_loss: [null, volume.py:VolumePenalty]
