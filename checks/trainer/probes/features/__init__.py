"""Probes of what only some trainers support: memory, masks, images and groups."""
