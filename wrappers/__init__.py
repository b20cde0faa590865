"""Adapters between the step protocol and other APIs.

`wrappers.sb3` and `wrappers.mlagents` need those libraries, and are imported by name.
"""

from .curriculum import Curriculum
from .from_gymnasium import FromGymnasium
from .from_pettingzoo import FromPettingZoo
from .to_aec import ToPettingZooAEC
from .to_gymnasium import ToGymnasium
from .to_parallel import ToPettingZooParallel
from .to_vector import ToGymnasiumVector

__all__ = [
    "Curriculum",
    "FromGymnasium",
    "FromPettingZoo",
    "ToGymnasium",
    "ToGymnasiumVector",
    "ToPettingZooAEC",
    "ToPettingZooParallel",
]
