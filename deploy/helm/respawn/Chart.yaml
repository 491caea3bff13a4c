apiVersion: v2
name: respawn
description: Workers that run coding agents in pods, for an existing Temporal and bucket
type: application
version: 0.2.0
# The workers' preStop hook is Kubernetes' own sleep, which came in 1.30.
kubeVersion: ">=1.30.0-0"
