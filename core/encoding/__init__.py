"""From sentences to one vector per target word, and the head that maps it to an embedding."""
