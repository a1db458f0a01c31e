"""Test-then-train accuracy of `driftline replay` beside Vowpal Wabbit and River."""
