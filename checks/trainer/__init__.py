"""The trainer checks: their options, the faults that they name, and running them."""
