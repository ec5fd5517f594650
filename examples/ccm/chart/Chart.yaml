apiVersion: v2
name: regionstack-ccm
description: A cloud controller manager for a Kubernetes cluster on one or several OpenStack regions
type: application
version: 0.1.0
