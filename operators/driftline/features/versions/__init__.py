"""The feature versions. Stored models depend on each, so a released one never changes."""

from driftline.features.versions import v1, v2, v3

DEFINITIONS = {1: v1.VERSION, 2: v2.VERSION, 3: v3.VERSION}
