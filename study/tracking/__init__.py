"""The only importer of MLflow. It mirrors the stored study there, idempotently."""
