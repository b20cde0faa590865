"""`simple-rl check --methods learn -- COMMAND`.

Starting Python takes longer than a probe, so most programs here are functions that run in this
process, on the same environment and session. Slower ones are in tests/libraries/sbx.
"""

import json
import math
import random
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from simple_rl_envs.checks import Report
from simple_rl_envs.checks.trainer.program import runs
from simple_rl_envs.checks.trainer.program.boot.probe.environment import ProbeGame
from simple_rl_envs.checks.trainer.program.boot.probe.observations import painter
from simple_rl_envs.checks.trainer.program.boot.probe.session import Session
from simple_rl_envs.checks.trainer.program.placeholders import filled
from simple_rl_envs.checks.trainer.program.process import KINDS, Outcome
from simple_rl_envs.checks.trainer.trace.stand_in import shell
from simple_rl_envs.cli import main

SCRIPT = [sys.executable, str(Path(__file__).parent / "programs" / "numpy_trainer.py")]
TOLD = ["--steps", "{steps}", "--gamma", "{gamma}", "--seed", "{seed}"]
CARTPOLE = gym.make("CartPole-v1")


@pytest.fixture
def check(capsys):
    """Runs the command line, and returns its report or else its error."""

    def run(options, *command):
        main(["check", "--json", "--unguarded", *options.split(), "--", *command])
        printed = capsys.readouterr()
        return Report.from_json(printed.out) if printed.out else printed.err

    return run


class Done(BaseException):
    pass


def maker(session, real, old, on_limit_read):
    """What `make` is in a probed program, on classes of this test's own."""
    limit = real.spec.max_episode_steps
    facts = shell.Facts(real.observation_space, real.action_space, limit, old, masks=False)

    class Env(gym.Env):
        observation_space, action_space = real.observation_space, real.action_space

    class TimeLimit(gym.wrappers.TimeLimit):
        spec = None

    def new_shell(env, reset):
        game = ProbeGame(session, real.unwrapped, facts)
        return shell.Shell(game, shell.Form(not old, 4 if old else 5))

    shell.take_over(Env, new_shell)
    shell.take_over_time_limit(TimeLimit, gym.Wrapper, lambda steps: on_limit_read() or steps)
    return lambda: TimeLimit(Env(), limit) if limit else Env()


@pytest.fixture
def check_function(check, monkeypatch):
    """Checks `program(make, steps, gamma)` as a command with these placeholders."""

    def run(
        program,
        options="",
        real=CARTPOLE,
        steps="{steps}",
        gamma="{gamma}",
        old=False,
        runs_in_time=np.inf,
    ):
        timeouts = []

        def stop():
            raise Done

        def run_program(command, given, timeout):
            given = json.loads(json.dumps(given["probe"]))
            session = Session(lambda: None, stop, **given, deadline=np.inf)
            reports = {kind: [None] * (kind in ("loaded", "made")) for kind in KINDS}
            make = maker(session, real, old, lambda: reports["counts"].append(None))
            with suppress(Done):
                program(make, int(command[1]), float(command[2]))
            reports["answers"].append(session.result())
            assert timeout <= min(timeouts, default=timeout), "The runs share one time limit."
            timeouts.append(timeout)
            timed_out = len(timeouts) > runs_in_time
            return Outcome(json.loads(json.dumps(reports)), 0, timed_out, "", "")

        monkeypatch.setattr(runs, "run_program", run_program)
        return check(f"--methods learn --budget 1 {options}", "program", steps, gamma)

    return run


def q_learning(epsilon=0.3, warm_up=0, acts_early=False, bug="", afterwards=lambda make: None):
    """Tabular Q-learning. With `acts_early` it follows its untrained table during the warm-up."""

    def program(make, steps, gamma):
        env, dice = make(), random.Random(0)
        actions = range(env.action_space.n)
        table = defaultdict(lambda: [dice.random() / 100 for _ in actions])
        see = (lambda observation: 0) if bug == "blind" else lambda o: np.asarray(o).tobytes()
        values = table[see(env.reset()[0])]
        for step in range(steps):
            explores = (step < warm_up and not acts_early) or dice.random() < epsilon
            action = dice.choice(actions) if explores else values.index(max(values))
            observation, reward, terminated, truncated, _ = env.step(action)
            following = table[see(observation)]
            reward = {"own reward": 0.0, "wrong sign": -reward}.get(bug, reward)
            live = bug == "no mask" or not (terminated or (truncated and bug == "one flag"))
            if step >= warm_up and bug != "frozen":
                target = reward + (1 if bug == "no gamma" else gamma) * live * max(following)
                values[action] += 0.2 * (target - values[action])
            ended = {"own limit": terminated, "no reset": False}.get(bug, terminated or truncated)
            values = table[see(env.reset()[0])] if ended else following
        afterwards(make)

    return program


def standing_in(observations=CARTPOLE.observation_space, actions=CARTPOLE.action_space, limit=9):
    real = gym.Env()
    real.observation_space, real.action_space = observations, actions
    real.spec = SimpleNamespace(id="Own-v0", max_episode_steps=limit)
    return real


def statuses(report):
    return {result.name: result.status for result in report.results}


def evidence(report, name):
    return next(result.evidence for result in report.results if result.name == name)


# Real processes.


@pytest.mark.slow
def test_a_numpy_script_gets_the_probes_since_the_trace_reads_nothing(check):
    report = check("--budget 2", *SCRIPT, *TOLD)
    assert report.trace.status == "not seen"
    assert list(statuses(report).values()) == ["passed"] * 9
    assert "took the spaces of CartPole-v1" in str(report)


@pytest.mark.slow
def test_a_numpy_script_that_bootstraps_past_the_end_is_faulty(check):
    report = check("--budget 1 --probe Terminal", *SCRIPT, *TOLD, "--bug", "no-mask")
    assert report.faults == ["bootstrap-past-terminal"]


@pytest.mark.parametrize("options", ["", "--methods learn"])
@pytest.mark.parametrize(("code", "cause"), [("1 / 0", "ZeroDivision"), ("", "no environment")])
def test_nothing_is_probed_after_a_crash_or_without_an_environment(check, options, code, cause):
    report = check(options, sys.executable, "-c", code)
    assert (report.status, report.results) == ("error", ())
    assert cause in report.error


def test_a_hang_ends_the_check(check):
    report = check("--methods learn --timeout 0.2", sys.executable, "-c", "while True: pass")
    assert report.status == "error"
    assert "raise --timeout" in report.error


def test_the_trace_is_given_values_too(check):
    report = check("--seed 7", sys.executable, "-c", "exit('Error: {steps} {gamma} {seed}')")
    assert "Error: 65536 0.9 7" in report.error


# Stopping, and progress.


def test_when_the_time_is_up_the_probes_that_have_finished_are_kept(check_function):
    report = check_function(q_learning(), runs_in_time=8)
    assert (report.status, report.interrupted) == ("inconclusive", False)
    assert statuses(report)["Bandit"] == "passed"
    assert "300 s were up. Raise --timeout" in evidence(report, "Truncation")


@pytest.mark.slow
def test_each_run_is_announced(capsys):
    main(["check", "--unguarded", "--budget", "1", "--probe", "Cue", "--", *SCRIPT, *TOLD])
    first, *others = capsys.readouterr().err.splitlines()
    assert first.endswith("s left: measuring the warm-up")
    assert others
    assert all("s left: Cue, " in line for line in others)


def test_ctrl_c_keeps_the_probes_that_have_finished(check_function):
    def program(make, steps, gamma):
        if steps == 4096:
            raise KeyboardInterrupt
        q_learning()(make, steps, gamma)

    report = check_function(program, "--probe Bandit,Discount")
    assert report.interrupted
    assert (statuses(report)["Bandit"], statuses(report)["Discount"]) == ("passed", "inconclusive")


# Exploration.


def test_a_policy_is_read_through_much_exploration_and_a_warm_up(check_function):
    real = standing_in(actions=spaces.Discrete(3))  # Chance takes one option twice as often.
    program = q_learning(epsilon=0.75, warm_up=3000)
    report = check_function(program, "--probe Delay", real, steps="1000000")
    assert report.passed
    assert 3000 + 2048 < report.results[0].trials[0].steps < 32_768
    assert "32,768 more" in report.notes[1]


@pytest.mark.slow
def test_a_measured_warm_up_is_added_to_the_first_attempt(check_function):
    report = check_function(q_learning(warm_up=10_000, acts_early=True), "--probe Delay")
    assert report.passed
    (steps,) = {trial.steps for trial in report.results[0].trials}
    assert 10_000 + 2048 < steps < 14_000
    assert f"took {steps - 2048:,} steps to learn anything" in report.notes[1]


def test_a_second_environment_is_not_read(check_function):
    def evaluate(make):
        env = make()
        env.reset()
        for _ in range(1500):
            env.step(0)

    assert check_function(q_learning(afterwards=evaluate), "--probe Cue").passed


@pytest.mark.parametrize("program", [q_learning(epsilon=1), q_learning(bug="frozen")])
def test_luck_passes_nothing(check_function, program):
    report = check_function(lambda make, steps, gamma: program(make, min(steps, 300), gamma))
    assert "passed" not in statuses(report).values()
    assert not report.faults
    assert "ended after 300 of" in evidence(report, "Bandit")
    assert "Nor did it learn" not in evidence(report, "Bandit")


# Faults, and what proves none.


@pytest.mark.parametrize(
    ("bug", "probe", "fault"),
    [
        ("no gamma", "Discount", "no-discounting"),
        ("blind", "Cue", "observation-ignored"),
        ("no reset", "Cue", "step-after-end"),
        ("no mask", "Terminal", "bootstrap-past-terminal"),
        pytest.param("wrong sign", "Bandit", "no-learning", marks=pytest.mark.slow),
    ],
)
def test_a_bug_is_named(check_function, bug, probe, fault):
    assert check_function(q_learning(bug=bug), f"--probe {probe}").faults == [fault]


@pytest.mark.parametrize(
    ("habit", "probe", "fault"),
    [
        ("one flag", "Truncation", "truncation-as-terminal"),
        ("own limit", "Truncation", "step-after-end"),
        ("no reset", "Cue", "step-after-end"),
        ("no mask", "Terminal", "bootstrap-past-terminal"),
        pytest.param("own reward", "Bandit", "no-learning", marks=pytest.mark.slow),
    ],
)
def test_what_a_sound_program_may_do_is_inconclusive(check_function, habit, probe, fault):
    never_terminates = standing_in()
    report = check_function(q_learning(bug=habit), f"--probe {probe}", never_terminates)
    assert (report.status, report.faults) == ("inconclusive", [])
    assert f"That is {fault}, unless the program" in evidence(report, probe)


def test_reinforce_is_not_accused_and_passes_once_it_is_known_to_have_no_critic(check_function):
    def reinforce(make, steps, gamma):
        env, dice, logits, episode = make(), random.Random(0), defaultdict(float), []
        observation, _ = env.reset()
        for _ in range(steps):
            state = observation.tobytes()
            chance = 1 / (1 + math.exp(-logits[state]))
            action = int(dice.random() < chance)
            observation, reward, terminated, truncated, _ = env.step(action)
            episode.append((state, action - chance, reward))
            if terminated or truncated:
                observation, earned = env.reset()[0], 0.0
                while episode:
                    state, score, reward = episode.pop()
                    earned = reward + gamma * earned
                    logits[state] += 0.5 * score * earned

    report = check_function(reinforce, "--probe Truncation")
    assert (report.status, report.faults) == ("inconclusive", [])
    assert "as REINFORCE has none" in evidence(report, "Truncation")
    assert check_function(reinforce, "--probe Truncation --allow truncation-as-terminal").passed


def test_a_vector_of_copies_is_read_as_one(check_function):
    def program(make, steps, gamma):
        envs, rng = gym.vector.SyncVectorEnv([make] * 8), np.random.default_rng(0)
        table, restarting = defaultdict(lambda: [0.0, 0.0]), np.zeros(8, bool)
        rows = [table[own.tobytes()] for own in envs.reset()[0]]
        for _ in range(steps // 8):
            actions = np.where(rng.random(8) < 0.4, rng.integers(2, size=8), np.argmax(rows, 1))
            observations, rewards, terminated, truncated, _ = envs.step(actions)
            following = [table[own.tobytes()] for own in observations]
            for i in np.flatnonzero(~restarting):
                target = rewards[i] + gamma * (not terminated[i]) * max(following[i])
                rows[i][actions[i]] += 0.2 * (target - rows[i][actions[i]])
            rows, restarting = following, terminated | truncated

    report = check_function(program, "--probe Cue")
    assert report.passed
    assert report.results[0].trials[0].steps == 2048 * 3 // 4  # Every fourth step only resets.


@pytest.mark.parametrize("faults", [[], ["action-part-untrained"]])
@pytest.mark.slow
def test_two_parts_of_an_action_get_a_cue_each(check_function, faults):
    def program(make, steps, gamma):
        env, rng, weights = make(), np.random.default_rng(0), np.zeros((3, 2, 40))
        observation, _ = env.reset()
        for _ in range(steps):
            action = (weights @ observation + rng.gumbel(size=(3, 2))).argmax(1)
            following, reward, terminated, *_ = env.step(action)
            learning = range(2 if faults else 3)
            weights[learning, action[learning]] += 0.1 * reward * observation
            observation = env.reset()[0] if terminated else following

    real = standing_in(ROOMY["long vector"], spaces.MultiDiscrete([2, 2, 2]))
    report = check_function(program, "--probe Parts --budget 0.5", real)
    assert (report.faults, report.passed) == (faults, not faults)
    assert ("discrete branch 2" in evidence(report, "Parts")) == bool(faults)


@pytest.mark.parametrize(("options", "reason"), [("", "is not known"), ("--gamma 1", "0.8 to")])
def test_a_gamma_that_is_unknown_or_out_of_range_is_not_tested(check_function, options, reason):
    report = check_function(q_learning(), options, gamma="1")
    assert report.passed
    assert report.skipped == ("Horizon", "Discount")
    assert "Not run: Horizon, Discount." in str(report)
    assert reason in report.notes[-1]
    assert report.notes[-1].split(":")[0] in report.to_html()


def test_a_gamma_that_makes_another_action_the_best_is_not_a_fault(check_function):
    assert "takes a gamma from" in check_function(q_learning(), "--probe Delay --gamma 0.2")


@pytest.mark.slow
def test_an_unknown_gamma_is_not_blamed_for_another_probes_miss(check_function):
    report = check_function(q_learning(), "--probe Terminal --budget 2", gamma="0.45")
    assert "gamma is not known" in evidence(report, "Horizon")
    assert not report.faults


def test_a_program_that_counts_up_to_its_time_limit_is_not_accused(check_function):
    def reads_the_limit(make):
        assert make()._max_episode_steps == 500

    program = q_learning(bug="one flag", afterwards=reads_the_limit)
    report = check_function(program, "--probe Truncation")
    assert not report.faults
    assert "by counting steps" in evidence(report, "Truncation")


def test_old_gym_code_is_told_of_a_time_limit_in_its_info(check_function):
    class NewApi(gym.Wrapper):
        def reset(self):
            return self.env.reset(), {}

        def step(self, action):
            observation, reward, done, info = self.env.step(action)
            cut = info.get("TimeLimit.truncated", False)
            return observation, reward, done and not cut, cut, info

    def program(make, steps, gamma):
        q_learning()(lambda: NewApi(make()), steps, gamma)

    assert check_function(program, "--probe Truncation", old=True).passed


@pytest.mark.slow
def test_a_model_too_simple_for_many_cues_is_not_accused(check_function):
    def program(make, steps, gamma):
        def coarse():
            env, seen = make(), {}
            index = lambda o: min(seen.setdefault(o.tobytes(), len(seen)), 1)  # noqa: E731
            return gym.wrappers.TransformObservation(env, index, None)

        q_learning()(coarse, steps, gamma)

    report = check_function(program, "--probe Cue")
    assert not report.faults
    assert "did learn two cues" in evidence(report, "Cue")


# Spaces.

ROOMY = {
    "short vector": CARTPOLE.observation_space,
    "long vector": spaces.Box(-np.inf, np.inf, (40,)),
    "far from 0": spaces.Box(10.0, 11.0, (2, 3), np.float64),
    "bytes": spaces.Box(0, 255, (128,), np.uint8),
    "image": spaces.Box(0, 255, (84, 84, 3), np.uint8),
    "channels first": spaces.Box(0.0, 1.0, (3, 36, 48)),
    "number": spaces.Discrete(33, start=5),
    "tuple": spaces.Tuple([spaces.Discrete(2), spaces.Discrete(40)]),
    "dict": spaces.Dict(action_mask=spaces.MultiBinary(2), seen=spaces.Box(-1.0, 1.0, (3,))),
}


@pytest.mark.parametrize("space", ROOMY.values(), ids=ROOMY)
def test_states_look_different_and_lie_within_the_space(space):
    paint = painter(space, 33, 1, None, np.random.default_rng(0))
    shown = [paint([state]) for state in range(33)]
    assert all(map(space.contains, shown))
    assert len({spaces.flatten(space, own).tobytes() for own in shown}) == 33


@pytest.mark.parametrize(
    ("real", "reason"),
    [
        (gym.make("MountainCar-v0"), "cannot show enough different states"),
        (standing_in(actions=spaces.Tuple([spaces.Discrete(2)])), "neither a choice nor a Box"),
    ],
)
def test_spaces_that_carry_no_probe_are_inconclusive(check_function, real, reason):
    def program(make, steps, gamma):
        env = make()
        env.reset()
        env.step(env.action_space.sample())

    report = check_function(program, real=real)
    assert (report.status, len(report.skipped)) == ("inconclusive", 9)
    assert reason in report.notes[0]


def test_a_table_of_16_states_without_a_time_limit_gets_what_fits(check_function):
    report = check_function(q_learning(), real=standing_in(spaces.Discrete(16), limit=None))
    assert report.passed
    assert report.skipped == ("Discount", "Truncation", "Reset", "Autoreset")


def test_a_chosen_probe_that_does_not_fit_is_refused(check_function):
    refusal = check_function(q_learning(), "--probe Discount", gamma="0.99")
    assert "The probe Discount cannot test this program" in refusal


def test_only_the_three_placeholders_are_filled_in():
    command = ["a={steps}", "{gamma}{seed}", '{"b": {other}}']
    assert filled(command, steps=1, gamma=0.5, seed=2) == ["a=1", "0.52", '{"b": {other}}']
