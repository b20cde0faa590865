"""PyTorch programs with the environments that people really have."""

from functools import partial

import pytest

from support.programs import ACTOR_CRITIC, WORKERS, check_parts, maze

TT = "truncation-as-terminal"
PLAIN = maze(base="", first="self.place", rest="None")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return partial(check_parts, capsys, ACTOR_CRITIC)


def assert_passed(report, copies=1):
    assert (report.status, report.trace.copies) == ("passed", copies), str(report)
    assert report.trace.gamma == pytest.approx(0.9, abs=1e-3)


def test_a_class_of_its_own_that_truncates_is_checked(check):
    assert check(maze(), "train(single(Maze()), one_flag=True)").faults == [TT]


def test_one_flag_is_no_fault_where_the_class_never_truncates(check):
    report = check(maze(rest="False, {}"), "train(single(Maze()), one_flag=True)")
    assert_passed(report)
    assert "the environment reports no time limit" in str(report)


def test_a_class_with_no_known_base_is_suggested_and_then_checked(check):
    runs_for_real = PLAIN.replace("== 1,", ",")
    lost = check(runs_for_real, "train(single(Maze()))", options="--timeout 60")
    assert "made no environment that the check can find" in lost.error
    assert "--env MODULE:CLASS; it may be train:Maze" in lost.error
    assert_passed(check(PLAIN, "train(single(Maze()))", options="--env train:Maze"))


def test_workers_are_followed_with_their_wrappers(check):
    main = """
        wrap = lambda env: gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(env))
        train(Workers(3, "fork"))
    """
    assert_passed(check(WORKERS, main), copies=3)


def test_a_fault_is_found_through_spawned_workers(check):
    report = check(WORKERS, "if __name__ == '__main__': train(Workers(2, 'spawn'), one_flag=True)")
    assert (report.faults, report.trace.copies) == ([TT], 2), str(report)


def test_a_worker_that_trains_is_read_by_itself(check):
    main = """
        import multiprocessing
        def run(results):
            results.put(train(single(Maze())))
        results = (context := multiprocessing.get_context("fork")).Queue()
        context.Process(target=run, args=(results,)).start()
        results.get()
    """
    assert_passed(check(maze(), main))


def test_workers_with_networks_of_their_own_are_not_seen_and_not_accused(check):
    main = """
        wrap = lambda env: nn.Linear(4, 2) and env
        train(Workers(2, "fork"))
    """
    report = check(WORKERS, main, options="--timeout 60")
    assert (report.trace.status, report.faults, report.results) == ("not seen", [], ())
    assert "one process trains, and others step" in report.trace.reason


ATARI = {
    "Stable-Baselines3": """
        from stable_baselines3.common.atari_wrappers import AtariWrapper
        env = AtariWrapper(gym.make("BreakoutNoFrameskip-v4"))
        envs = single(gym.wrappers.ReshapeObservation(env, (1, 84, 84)))
    """,
    "Gymnasium": """
        env = gym.wrappers.AtariPreprocessing(gym.make("ALE/Pong-v5", frameskip=1))
        envs = single(gym.wrappers.FrameStackObservation(env, 4))
    """,
    "ALE": "envs = gym.make_vec('ALE/Pong-v5', 2, autoreset_mode='SameStep')",
}


@pytest.mark.parametrize("name", ATARI)
def test_atari_is_checked_behind_its_preprocessing(check, name):
    report = check("import ale_py, gymnasium as gym", ATARI[name], "train(envs)")
    assert_passed(report, copies=2 if name == "ALE" else 1)


def test_minigrid_is_checked_behind_its_wrappers(check):
    main = """
        import gymnasium as gym
        from minigrid import wrappers
        env = wrappers.FullyObsWrapper(wrappers.PositionBonus(gym.make("MiniGrid-DoorKey-5x5-v0")))
        env = wrappers.ImgObsWrapper(wrappers.RGBImgPartialObsWrapper(env))
        channels_first = gym.spaces.Box(0, 255, (3, 56, 56), np.uint8)
        train(single(gym.wrappers.TransformObservation(env, np.transpose, channels_first)))
    """
    assert_passed(check(main))


def test_workers_that_an_environments_constructor_starts_are_followed(check):
    main = """
        class Many(Workers, gym.Env):
            pass
        train(Many(2, "fork"))
    """
    assert_passed(check(WORKERS, main), copies=2)


def test_a_space_may_be_given_a_type_for_its_dtype(check):
    main = "env = Maze(); env.observation_space.dtype = np.float32; train(single(env))"
    assert_passed(check(maze(), main))
