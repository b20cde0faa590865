"""Injects bugs into real neural trainers, and measures how well `check_trainer` names them."""
