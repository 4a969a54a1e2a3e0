"""Embedding spaces behind one protocol, and their losses. `core.config.registry` lists them."""
