"""Adapters between the step protocol and other APIs.

`wrappers.sb3` and `wrappers.mlagents` need those libraries, and are imported by name.
"""

from typing import TYPE_CHECKING

from ..envs.lazy import on_first_use

if TYPE_CHECKING:
    from .curriculum import Curriculum
    from .from_gymnasium import FromGymnasium
    from .from_pettingzoo import FromPettingZoo
    from .to_aec import ToPettingZooAEC
    from .to_gymnasium import ToGymnasium
    from .to_joint import ToGymnasiumJoint
    from .to_parallel import ToPettingZooParallel
    from .to_vector import ToGymnasiumVector

__all__ = [
    "Curriculum",
    "FromGymnasium",
    "FromPettingZoo",
    "ToGymnasium",
    "ToGymnasiumJoint",
    "ToGymnasiumVector",
    "ToPettingZooAEC",
    "ToPettingZooParallel",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "Curriculum": "curriculum",
            "FromGymnasium": "from_gymnasium",
            "FromPettingZoo": "from_pettingzoo",
            "ToPettingZooAEC": "to_aec",
            "ToGymnasium": "to_gymnasium",
            "ToGymnasiumJoint": "to_joint",
            "ToPettingZooParallel": "to_parallel",
            "ToGymnasiumVector": "to_vector",
        },
    )
