"""What `UnityEnvironment` makes of a player's messages, and what it sends back."""

import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from simple_rl_envs.envs import ActionSpec, ActionTuple, ObservationType
from simple_rl_envs.unity import UnityError, messages
from simple_rl_envs.unity.decoding import SceneReader
from simple_rl_envs.wrappers import ToGymnasium
from support.unity import NAME, Script, agent, editor, floats, message, pngs, report

pytestmark = pytest.mark.filterwarnings("ignore:Unexpected end-group tag")  # From protobuf 3.20.

FIRST, LAST = [1, 2, 2], [2, 2, 1]  # Dimension properties, with the channels first and last.
PIXELS = np.random.default_rng(0).integers(256, size=(4, 5, 6), dtype=np.uint8)
RGB = PIXELS[..., :3]


def first_steps(output):
    with editor(Script(output)) as env:
        env.reset()
        return env.get_steps(NAME)


def test_the_handshake_carries_the_settings():
    script = Script()
    with editor(script, seed=-7, num_areas=3) as env:
        assert not env.behavior_specs
    settings = script.replies[0].input.initialization
    assert (settings.seed, settings.num_areas, settings.communication_version) == (-7, 3, "1.5.0")
    assert [field.number for field, _ in settings.capabilities.ListFields()] == [1, 2, 3, 4, 6, 7]
    assert script.replies[1].header.status == 400


def test_rows_are_sorted_into_decisions_and_ends():
    output = report(
        agent(7, floats([1, 2], type=1), done=True, interrupted=True, reward=0.5, group_id=4),
        agent(7, floats([3, 4]), action_mask=bytes([0, 1, 1, 0, 0]), group_reward=-2, group_id=4),
        agent(-3, floats([5, 6]), reward=0.25),
        agent(9, floats([7, 8]), done=True, group_reward=3),
    )
    with editor(Script(output)) as env:
        env.reset()
        (sensor,), actions = env.behavior_specs[NAME]
        env.get_steps(NAME)[0].obs[0][:] = 0  # The caller's own copy.
        decisions, terminals = env.get_steps(NAME)
    assert sensor[:4] == ((2,), (0,), ObservationType.GOAL_SIGNAL, "sensor")
    assert actions == ActionSpec(1, (2, 3))
    np.testing.assert_equal(
        vars(decisions),
        {
            "obs": [[[3, 4], [5, 6]]],
            "reward": [0, 0.25],
            "agent_id": [7, -3],
            "action_mask": [[[0, 1], [0, 0]], [[1, 0, 0], [0, 0, 0]]],
            "group_id": [4, 0],
            "group_reward": [-2, 0],
        },
    )
    np.testing.assert_equal(
        vars(terminals),
        {
            "obs": [[[1, 2], [7, 8]]],
            "reward": [0.5, 0],
            "interrupted": [True, False],
            "agent_id": [7, 9],
            "group_id": [4, 0],
            "group_reward": [0, 3],
        },
    )


def test_behaviors_come_with_their_first_agent_and_may_fall_silent():
    outputs = report(agent()), report(name="Late"), report(agent(5), name="Late", brain=False)
    with editor(Script(*outputs, report(agent(done=True), brain=False))) as env:
        env.reset()
        env.step()
        assert list(env.behavior_specs) == [NAME]
        env.step()
        assert [len(env.get_steps(name)[0]) for name in (NAME, "Late")] == [0, 1]
        assert env.get_steps(NAME)[0].obs[0].shape == (0, 2)
        env.step()
        assert env.get_steps(NAME)[0].action_mask is None


def sent_actions(script):
    (behavior,) = script.replies[2].input.rl.behaviors
    assert behavior.name == NAME
    return behavior.actions.rows


def test_actions_go_to_the_deciding_rows_in_order_and_default_to_zeros():
    script = Script(report(agent(1), agent(2, done=True), agent(3)), message())
    with editor(script) as env:
        env.reset()
        env.set_action_for_agent(NAME, 3, ActionTuple([[0.5]], [[1, 2]]))
        env.step()
    assert script.replies[1].input.rl.command == messages.RESET
    found = [[*np.frombuffer(row.continuous, "<f4"), *row.discrete] for row in sent_actions(script)]
    assert found == [[0, 0, 0], [0.5, 1, 2]]


@pytest.mark.parametrize(
    ("brain", "spec", "action"),
    [
        ({"old_action_sizes": [2], "old_action_type": 1}, (2, ()), {"continuous": [[1, 2]]}),
        ({"old_action_sizes": [2, 3]}, (0, (2, 3)), {"discrete": [[1, 2]]}),
    ],
)
def test_a_player_from_before_hybrid_actions(brain, spec, action):
    script = Script(report(agent(), brain=brain), message(), version="1.0.0", capabilities={})
    with editor(script) as env:
        env.reset()
        assert env.behavior_specs[NAME].action_spec == spec
        env.set_actions(NAME, ActionTuple(**action))
        env.step()
    assert np.frombuffer(sent_actions(script)[0].old_floats, "<f4").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("first", "axes"), [(True, FIRST), (False, LAST), (True, []), (False, [])], ids=str
)
@pytest.mark.parametrize(
    ("pixels", "mapping", "expected"),
    [
        (RGB, [], RGB),
        (RGB, [], RGB.mean(axis=2, keepdims=True)),
        (PIXELS, [], PIXELS[..., :4]),
        (PIXELS, [0, 1, 2, 3, 4, 5], PIXELS),
        (PIXELS, [1, 1, 1, -1, 0, -1], np.dstack([PIXELS[..., 4], RGB.mean(axis=2)])),
    ],
    ids=["rgb", "grey", "padded", "joined", "mapped"],
)
def test_pngs_in_both_orders(pixels, mapping, expected, first, axes):
    expected = np.moveaxis(expected, -1, 0) if first else expected
    if not axes and expected.shape == (4, 4, 5):
        expected = expected[:2]  # It would be as good a shape for channels last.
    image = pngs(pixels, expected.shape, channel_mapping=mapping, dimension_properties=axes)
    decisions, _ = first_steps(report(agent(0, image)))
    assert decisions.obs[0].dtype == np.float32
    np.testing.assert_allclose(decisions.obs[0], [expected / 255], atol=1e-7)


@pytest.mark.parametrize(("axes", "order"), [(FIRST, (2, 0, 1)), (LAST, (0, 1, 2))])
def test_the_dimension_properties_settle_a_shape_that_fits_both_orders(axes, order):
    cube = RGB[:3, :3]
    decisions, _ = first_steps(report(agent(0, pngs(cube, (3, 3, 3), dimension_properties=axes))))
    np.testing.assert_array_equal(decisions.obs[0][0], cube.transpose(order) / np.float32(255))


def test_a_png_with_alpha_a_comment_and_several_chunks_of_pixels():
    pixels = np.random.default_rng(0).integers(256, size=(150, 200, 4), dtype=np.uint8)
    data, comment = io.BytesIO(), PngImagePlugin.PngInfo()
    comment.add_text("Comment", "IEND")
    Image.fromarray(pixels).save(data, "PNG", pnginfo=comment)
    assert data.getvalue().count(b"IDAT") > 1
    decisions, _ = first_steps(image(pngs=data.getvalue(), shape=(150, 200, 3)))
    np.testing.assert_array_equal(decisions.obs[0][0], pixels[..., :3] / np.float32(255))


def test_one_agent_may_compress_what_another_does_not_and_a_sensor_may_be_empty():
    plain, empty = RGB / np.float32(255), floats([])
    output = report(agent(0, pngs(RGB, RGB.shape), empty), agent(1, floats(plain), empty))
    images, nothing = first_steps(output)[0].obs
    np.testing.assert_array_equal(images, [plain, plain])
    assert nothing.shape == (2, 0)


def test_floats_are_found_wherever_they_stand_and_whatever_surrounds_them():
    """The decoder takes a short cut when the messages of a sensor are laid out alike."""
    lookalike = floats([0], pngs=b"\x0a\x04\0\0\0\0"), floats([0], pngs=b"\x0a\x04\0\0\x80?")
    renamed = floats([1], name="a"), floats([2], name="longer")
    reordered = [bytes.fromhex(f"2206 0a04 0000{high} 0a0101") for high in ("4040", "8040")]
    rows = [agent(i, lookalike[i], renamed[i]) for i in range(2)]
    for row, data in zip(rows, reordered, strict=True):
        row["observations"].append(data)
    np.testing.assert_equal(first_steps(report(*rows))[0].obs, [[[0], [0]], [[1], [2]], [[3], [4]]])


def test_a_batch_may_be_far_larger_than_grpcs_own_limit():
    camera = np.arange(3 * 2**20, dtype=np.float32).reshape(3, 1024, 1024)  # 12 MiB.
    decisions, _ = first_steps(report(agent(0, floats(camera))))
    assert np.array_equal(decisions.obs[0][0], camera)


def image(**changes):
    return report(agent(0, {**pngs(RGB, RGB.shape), **changes}))


PNG = pngs(RGB, RGB.shape)["pngs"]
BAD = {
    "3 bytes are no UnityMessage": b"\xff\xff\xff",
    "1 bytes are no Observation": report(agent(), {"observations": [b"\xff"]}),
    "bytes are no UnityMessage": message().SerializeToString() + b"\x0c and more",
    "its status is 0": b"",
    "brain parameters never came": report(agent(), brain=False),
    "agent 4 of .* has 2 observations, not 1": report(agent(), agent(4, floats([1]), floats([2]))),
    r"agent 4 of .* has 3 values in 'sensor', of shape \(2,\)": report(
        agent(), agent(4, floats([1, 2, 3], shape=[2]))
    ),
    r"'sensor' of shape \(2, 1\), not \(1, 2\)": report(
        agent(0, floats([[1, 2]])), agent(1, floats([[1], [2]]))
    ),
    "4 entries in its action mask, not 5": report(agent(action_mask=bytes(4))),
    "observation 'sensor' of agent 4 .* got nan": report(agent(), agent(4, floats([0, np.nan]))),
    "The reward of agent 0 .* got inf": report(agent(reward=np.inf)),
    "group reward of agent 0 .* got nan": report(agent(group_reward=np.nan)),
    r"the shape \(-1,\)": report(agent(0, floats([1], shape=[-1]))),
    "not a valid ObservationType": report(agent(0, floats([1], type=9))),
    r"discrete_branches\[0\] must be at least 1": report(agent(), brain={"old_action_sizes": [-1]}),
    "in compression 2": image(compression=2),
    "the PNG of 'camera' cannot be read": image(pngs=b"not a PNG"),
    "cannot be read .need at least one": image(pngs=b""),
    "cannot be read .*buffer": image(pngs=PNG[:60]),
    "cannot be read .cannot decode": image(pngs=PNG[:45] + bytes(20) + PNG[65:]),
    "must be RGB or RGBA, of 8 bits": image(pngs=PNG[:24] + b"\x10" + PNG[25:]),
    "claims 4294967295 by 4 pixels": image(pngs=PNG[:16] + b"\xff" * 4 + PNG[20:]),
    r"height and width of \(4, 5\)": image(shape=(9, 9, 3)),
    "is not an image's": image(shape=(60,)),
    r"channel mapping \[0, 1\]": image(channel_mapping=[0, 1]),
    r"channel mapping \[0, 0, 2\]": image(channel_mapping=[0, 0, 2]),
    "3 channels in the PNGs of 'camera' into its 4": image(shape=(4, 5, 4)),
    "a side channel needs 20 more bytes": report(agent(), side_channel=b"short"),
}


@pytest.mark.parametrize("words", BAD)
def test_a_bad_message_is_named_and_the_player_is_sent_away(words):
    script = Script(BAD[words])
    with editor(script) as env, pytest.raises(UnityError, match=words):
        env.reset()
    assert script.replies[-1].header.status == 400


def test_damaged_bytes_are_read_or_refused_and_never_crash_the_decoder():
    camera = pngs(PIXELS, (2, 4, 5), channel_mapping=[0, 0, 0, 1, 1, 1], dimension_properties=FIRST)
    rows = [agent(i, floats([1, 2]), camera, action_mask=bytes(5), done=i > 0) for i in range(2)]
    sound = np.frombuffer(report(*rows).SerializeToString(), np.uint8)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1000):
        data, reader = sound.copy(), SceneReader()
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            reader.read(messages.parse(data.tobytes()).output)
        except UnityError:
            refused += 1
        else:
            assert all(np.isfinite(o).all() for n in reader.specs for o in reader.steps(n)[0].obs)
    assert 0 < refused < 1000


def test_a_message_over_the_limit(monkeypatch):
    monkeypatch.setattr(messages, "MAX_MESSAGE_BYTES", 1000)
    with pytest.raises(UnityError, match="bytes is over the limit of 1,000"):
        first_steps(report(agent(0, floats(np.zeros(300)))))


GRID = np.arange(8).reshape(2, 2, 2)  # Counts or tags, as a grid sensor sends them.


@pytest.mark.parametrize("uint8_visual", [False, True])
def test_a_grid_beside_a_camera_is_not_clipped(uint8_visual):
    sensors = floats(GRID, name="grid"), pngs(RGB, (4, 5, 3))
    with editor(Script(report(agent(0, *sensors)))) as unity:
        env = ToGymnasium(unity, uint8_visual=uint8_visual)
        observation, _ = env.reset()
    assert observation in env.observation_space
    np.testing.assert_equal(observation["grid"], GRID)
    np.testing.assert_allclose(observation["camera"], RGB if uint8_visual else RGB / 255, 1e-6)
    assert env.observation_space["camera"].high.max() == (255 if uint8_visual else 1)


def test_uint8_visual_refuses_a_grid_that_it_took_for_an_image():
    with editor(Script(report(agent(0, floats(GRID, name="grid"))))) as unity:
        env = ToGymnasium(unity, uint8_visual=True)
        with pytest.raises(ValueError, match=r"'grid' for an image.*from 0 to 7"):
            env.reset()


@pytest.mark.parametrize(("branches", "sent"), [([0], [0]), ([2, 0, 3], [1, 0, 1])])
def test_a_branch_of_size_0_is_no_choice_but_gets_its_value(branches, sent):
    actions = {"continuous_size": 1, "discrete_size": len(branches), "discrete_branches": branches}
    script = Script(report(agent(), brain={"action_spec": actions}), report(agent()))
    with editor(script) as env:
        env.reset()
        assert env.behavior_specs[NAME].action_spec == ActionSpec(1, tuple(filter(None, branches)))
        env.set_actions(NAME, ActionTuple([[0.5]], np.ones((1, len(branches) - 1), int)))
        env.step()
    assert list(script.replies[2].input.rl.behaviors[0].actions.rows[0].discrete) == sent
