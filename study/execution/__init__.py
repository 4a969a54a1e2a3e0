"""Running trials on Ray: the cluster, resources, Tune's hooks and the trainable."""
