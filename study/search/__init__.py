"""Which trial to start, when to prune it, and which one wins. It does not import Ray."""
