"""Feature groups behind one protocol. `core.config.registry` lists them."""
