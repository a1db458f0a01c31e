"""The experiments of the two papers, as figures and Markdown tables."""
