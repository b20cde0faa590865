"""Traces one of the trainers, from a line such as "ppo continuous: huber clip-values"."""

from simple_rl_envs.checks import check_trainer

from .common import Variations
from .off_policy import discrete_sac, dqn, sac
from .on_policy import episodic, hybrid, ppo, recurrent, reinforce
from .teams import maddpg, mappo, qmix

TEAMS = (mappo, qmix, maddpg)
_ALONE = (ppo, hybrid, recurrent, episodic, reinforce, dqn, discrete_sac, sac)
TRAINERS = {own.__name__: own for own in (*_ALONE, *TEAMS)}


def traced(line, seed=0, **options):
    """The report. Words after the trainer's name are its kind of action and its features."""
    setup, _, names = line.partition(":")
    (name, *words), has = setup.split(), Variations(names)
    actions = "continuous" if name in ("sac", "maddpg") or "continuous" in words else "discrete"
    actions = "hybrid" if name == "hybrid" else actions
    report = check_trainer(
        lambda task: TRAINERS[name](task, has),
        actions=actions,
        features=[word for word in words if word != "continuous"],
        methods=["trace"],
        seed=seed,
        multi_agent=TRAINERS[name] in TEAMS,
        **options,
    )
    assert not has.unused, report
    return report
