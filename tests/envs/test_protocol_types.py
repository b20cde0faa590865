import numpy as np
import pytest

from simple_rl_envs.envs import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DecisionStep,
    DecisionSteps,
    DimensionProperty,
    SimpleRLError,
    TerminalStep,
    TerminalSteps,
    create_mock_steps,
    create_observation_specs_with_shapes,
    parse_behavior_name,
)

OBSERVATIONS = create_observation_specs_with_shapes([(3, 2), (5,)])
HYBRID = ActionSpec.create_hybrid(2, (3, 4))


def test_decision_steps_map_ids_to_rows():
    masks = [np.array([[True, False], [False, False]])]
    steps = DecisionSteps(
        [np.array([[1.0], [2.0]])], np.array([0.1, 0.2]), np.array([7, 3]), masks, [1, 2], [5, 6]
    )
    assert "agent_id_to_index" not in vars(steps)
    assert list(steps) == [7, 3]
    assert steps.agent_id_to_index == {7: 0, 3: 1}
    assert isinstance(steps[3], DecisionStep)
    assert (steps[3].obs[0][0], steps[3].reward, steps[3][4:]) == (2.0, 0.2, (2, 6))
    assert steps[7].action_mask[0].tolist() == [True, False]
    assert 4 not in steps
    with pytest.raises(KeyError, match=r"agent id in DecisionSteps 4.*7, 3"):
        steps[4]


def test_terminal_steps_map_ids_to_rows():
    steps = TerminalSteps([np.ones((2, 1))], [1, 2], [False, True], [7, 3], [0, 0], [5, 6])
    assert isinstance(steps[3], TerminalStep)
    assert steps[3][1:] == (2, True, 3, 0, 6)


@pytest.mark.parametrize("kind", [DecisionSteps, TerminalSteps])
def test_empty_batches_keep_their_shapes(kind):
    steps = kind.empty(BehaviorSpec(OBSERVATIONS, HYBRID))
    assert len(steps) == 0
    assert [obs.shape for obs in steps.obs] == [(0, 3, 2), (0, 5)]
    assert (steps.reward.dtype, steps.agent_id.dtype) == (np.float32, np.int32)


def test_an_action_tuple_casts_and_fills_in_the_absent_part():
    action = ActionTuple(continuous=[[0.5, 1e300]])
    assert (action.continuous.dtype, action.discrete.shape) == (np.float32, (1, 0))
    assert np.isfinite(action.continuous).all()
    action.add_discrete([[2.0]])
    assert (action.discrete.dtype, action.discrete.tolist()) == (np.int32, [[2]])
    assert ActionTuple(discrete=[[1], [0]]).continuous.shape == (2, 0)


def test_action_specs_know_their_kind():
    specs = [ActionSpec.create_continuous(2), ActionSpec.create_discrete([3]), HYBRID]
    assert [(s.is_continuous(), s.is_discrete(), s.discrete_size) for s in specs] == [
        (True, False, 0),
        (False, True, 1),
        (False, False, 2),
    ]
    empty = HYBRID.empty_action(3)
    assert empty.continuous.tolist() == empty.discrete.tolist() == [[0, 0]] * 3


def test_random_actions_fill_the_spec_and_leave_the_global_generator_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    action = HYBRID.random_action(500, np.random.default_rng(0))
    assert action.discrete.max(axis=0).tolist() == [2, 3]
    assert -1 <= action.continuous.min() < -0.9 < 0.9 < action.continuous.max() <= 1
    assert HYBRID.random_action(1).discrete.shape == (1, 2)
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_specs_from_shapes_mark_their_axes():
    assert OBSERVATIONS[0].dimension_property[0] is DimensionProperty.VARIABLE_SIZE
    assert OBSERVATIONS[1].dimension_property == (DimensionProperty.NONE,)


@pytest.mark.parametrize("done", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_mock_steps_are_consistent(done, grouped):
    decisions, terminals = create_mock_steps(4, OBSERVATIONS, HYBRID, done, grouped)
    full, empty = (terminals, decisions) if done else (decisions, terminals)
    assert (list(full), len(empty)) == ([0, 1, 2, 3], 0)
    assert [obs.shape for obs in full.obs] == [(4, 3, 2), (4, 5)]
    assert full.group_id.tolist() == [grouped] * 4
    assert done or [mask.shape for mask in decisions.action_mask] == [(4, 3), (4, 4)]


def test_behavior_names_split_into_name_and_team():
    assert parse_behavior_name("Versus?team=1") == ("Versus", 1)
    assert parse_behavior_name("Plain") == ("Plain", 0)
    with pytest.raises(SimpleRLError, match="must be an integer, got 'red'"):
        parse_behavior_name("Versus?team=red")
