"""Curricula: lessons that change an environment's parameters as its agents improve."""

from .course import Lesson
from .curriculum import Curriculum

__all__ = ["Curriculum", "Lesson"]
