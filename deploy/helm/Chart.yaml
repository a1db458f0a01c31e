apiVersion: v2
name: driftline
description: One Driftline pipeline, with its workers, HTTP servers and console
version: 0.1.0
kubeVersion: ">=1.25.0-0"
