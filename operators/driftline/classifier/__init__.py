"""The model that a pipeline serves: classes, drift recovery, the budget and explanations."""
