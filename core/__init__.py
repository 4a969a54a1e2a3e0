"""The ProtoBox trainer, its data and its tasks. It imports no Ray, Optuna or MLflow."""

import os

DISTRIBUTION_NAME = "protobox"

# The Hugging Face libraries read these when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# Many S3-compatible servers refuse the AWS SDK's chunked checksums. Our files carry their own.
os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
# cuBLAS reads this when it starts. Deterministic matrix products require it.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
