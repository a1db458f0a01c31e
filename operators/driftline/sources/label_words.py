"""The labels that public data sets and abuse teams commonly use."""

GOOD_LABELS = frozenset(
    {"ham", "benign", "legitimate", "legit", "good", "clean", "safe", "not spam", "not_spam"}
)
BAD_LABELS = frozenset(
    {"spam", "phishing", "phish", "malicious", "malware", "bad", "fraud", "scam"}
)
TWO_VALUES = frozenset({"0", "1", "-1", "+1", "true", "false", "yes", "no"})
