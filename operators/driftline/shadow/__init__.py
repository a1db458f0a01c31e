"""Shadow pipelines: following the commands of the first pipeline, and comparing the two."""
