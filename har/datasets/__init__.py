"""Manifests, and adapters for the public data sets that need one."""
