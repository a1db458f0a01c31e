"""What is behind the estimators: solvers, and what turns their scores into logits."""
