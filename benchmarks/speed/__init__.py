"""Speed at one job (JSON in, predict, learn, JSON out), beside peers in the same run."""
