apiVersion: v2
name: rota
description: Reboots Kubernetes nodes for OS updates without the applications noticing
type: application
# `npm run generate` copies these two from package.json.
version: 0.2.0
appVersion: 0.2.0
# The admission policies read the node's name from the agent's token, which needs 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [reboot, flatcar, fedora-coreos, drain, node-maintenance]
