objective: dev/hierarchy/average_precision
fixed: {root: instrumentality.n.03, model: cones, epochs: 10, eval_every: 5}
search:
  box_dim: [2, 4, 8, 16, 32]
  cone_aperture: {low: 0.05, high: 2, log: true}
  cone_temperature: {low: 0.01, high: 1, log: true}
  lr: {low: 3e-4, high: 3e-2, log: true}
  negative_weight: {low: 0.25, high: 4, log: true}
  dropout: [0, 0.1, 0.3, 0.5]
