apiVersion: v2
name: quintet
description: Five Kubernetes operators in one manager.
version: 0.3.0
kubeVersion: ">=1.30.0-0"
