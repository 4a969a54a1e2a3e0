"""What the commands do from start to end: plan, run, resume, replicate, export and publish."""
