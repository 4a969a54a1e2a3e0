"""Box embeddings: the geometry of ProtoBox."""
