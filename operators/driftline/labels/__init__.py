"""Labels inside the fold: joining late ones, choosing samples, and estimating accuracy."""
