"""No I/O: decoding, field mapping, labels, batches and predictions."""
