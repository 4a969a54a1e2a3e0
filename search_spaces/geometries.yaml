description: Do boxes, hyperbolic cones or Gaussians hold the hierarchy best?
trials: 72
objective: dev/hierarchy/average_precision
factors: [model, box_dim]
fixed:
  root: living_thing.n.01
  train_layers: 0
  epochs: 15
  eval_every: 3
search:
  model: [protobox, cones, gaussians]
  box_dim: [4, 8, 16]
  # Each geometry tunes the learning rate, and its temperature within a factor of 2 of the default.
  lr: {low: 2e-3, high: 1e-2, log: true}
  gumbel_beta: {low: 0.15, high: 0.6, log: true}
  cone_temperature: {low: 0.015, high: 0.06, log: true}
  gaussian_temperature: {low: 0.3, high: 1.2, log: true}
