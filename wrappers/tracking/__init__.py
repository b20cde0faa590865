"""Follows agents that come and go, and keeps each in a fixed slot for the adapters."""
