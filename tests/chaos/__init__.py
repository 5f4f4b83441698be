"""Real daemons under random faults (`make chaos`) and under a long, steady load (`make soak`)."""
