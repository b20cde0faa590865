"""The outcome of a trainer check, as data, text and a page."""
