"""Each fault of a player is named, and leaves neither a process nor a port behind."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading

import grpc
import pytest

from simple_rl_envs import SimpleRLError
from simple_rl_envs.unity import UnityEnvironment, UnityError, UnityTimeoutError, connection
from simple_rl_envs.unity.messages import closing_message
from simple_rl_envs.unity.process import find_executable
from support.unity import (
    NAME,
    Script,
    agent,
    as_bytes,
    build,
    dial,
    editor,
    eventually,
    message,
    posix_only,
    report,
    runs,
)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Needs /proc or 127.0.0.2.")


def is_free(port, host="127.0.0.1"):
    with contextlib.suppress(OSError), socket.create_server((host, port)):
        return True
    return False


def shell_script(folder, text, name="player"):
    path = folder / name
    path.write_text(f'#!/bin/sh\ncd "$(dirname "$0")"\n{text}\n')
    path.chmod(0o755)
    return path


def pids(folder):
    """The processes that a script has noted."""
    path = folder / "pids"
    assert eventually(lambda: path.exists() and path.read_text().endswith("\n"))
    return [int(pid) for pid in path.read_text().split()]


NEVER_CONNECTS = "sleep 300 & echo $$ $! > pids; wait"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"file_name": "no/such/build"}, "There is no player at .*build"),
        ({"file_name": 3}, "file_name must be a path"),
        ({"worker_id": -1}, "worker_id must be at least 0"),
        ({"worker_id": 1, "base_port": None}, "worker_id must be 0"),
        ({"base_port": 65535, "worker_id": 1}, "at most 65535"),
        ({"seed": 2**31}, "seed must be at most"),
        ({"num_areas": 0}, "num_areas must be at least 1"),
        ({"timeout_wait": 0}, "timeout_wait must be finite and greater than 0"),
        ({"no_graphics": "no"}, "True or False"),
        ({"additional_args": "-x"}, "must be a list"),
        ({"additional_args": [1]}, "list of strings"),
        ({"host": "nowhere"}, "must be an IP address"),
        ({"num_area": 2}, "Did you mean 'num_areas'"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(SimpleRLError, match=words):
        UnityEnvironment(**{"base_port": 0, **options})


BUILDS = """
    a.b.x86_64 Ball.x86_64 Ball.exe Ball.app/Contents/MacOS/.DS_Store Ball.app/Contents/MacOS/Scene
    Zoo/UnityCrashHandler64.exe Zoo/Zoo.exe Zoo/Zoo.x86_64
"""


@pytest.mark.parametrize(
    ("platform", "given", "file"),
    [
        ("linux", "a.b", "a.b.x86_64"),
        ("linux", "Ball", "Ball.x86_64"),
        ("linux", "Ball.x86_64", "Ball.x86_64"),
        ("linux", "Zoo", "Zoo/Zoo.x86_64"),
        ("win32", "Ball", "Ball.exe"),
        ("win32", "Zoo", "Zoo/Zoo.exe"),
        ("darwin", "Ball", "Ball.app/Contents/MacOS/Scene"),
        ("darwin", "Ball.app", "Ball.app/Contents/MacOS/Scene"),
    ],
)
def test_each_platform_finds_its_own_build(tmp_path, platform, given, file):
    for path in map(tmp_path.joinpath, BUILDS.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert find_executable(tmp_path / given, platform) == tmp_path / file


@posix_only
def test_a_build_logs_to_its_output_and_dials_past_any_proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "intranet")
    player = shell_script(tmp_path, 'echo "$3 $4 $no_proxy"; exit 3')
    with pytest.raises(UnityError, match=r"-logFile - intranet,localhost,127\.0\.0\.1"):
        UnityEnvironment(player, base_port=0)
    assert os.environ["no_proxy"] == "intranet"


def test_a_port_in_use_is_not_shared():
    with (
        editor(Script()) as env,
        pytest.raises(UnityError, match=f"{env.port}: the port is in use"),
    ):
        UnityEnvironment(base_port=env.port)


@linux_only
def test_it_listens_on_one_loopback_address_until_it_is_closed():
    with editor(Script()) as env:
        assert (is_free(env.port), is_free(env.port, "127.0.0.2")) == (False, True)
    assert is_free(env.port)


@linux_only
def test_another_address_can_be_asked_for():
    with socket.create_server(("127.0.0.2", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UnityError, match=f"listen on 127.0.0.2:{port}"):
            UnityEnvironment(base_port=port, host="127.0.0.2")


def test_an_editor_that_never_plays():
    with pytest.raises(UnityTimeoutError, match=r"within timeout_wait, 0\.1 s. Press Play"):
        UnityEnvironment(base_port=0, timeout_wait=0.1)


def test_a_player_that_falls_silent():
    with editor(Script(log_path="/logs/Editor.log")) as env:
        env._player._timeout = 0.1  # Only now, so that a slow machine can shake hands.
        with pytest.raises(TimeoutError, match=r"(?s)did not answer.*log is /logs/Editor\.log"):
            env.reset()
        assert is_free(env.port)
        with pytest.raises(SimpleRLError, match="closed"):
            env.reset()


@pytest.mark.parametrize("version", ["2.0.0", "0.15.0", ""])
def test_another_major_version(version):
    words = f"speaks version '{version}' .* 1.5.0"
    with pytest.raises(UnityError, match=words), editor(Script(version=version)):
        pass


def test_a_player_that_does_not_introduce_itself():
    script = Script()
    del script.outputs[0]
    with pytest.raises(UnityError, match="does not introduce"), editor(script):
        pass


def test_a_player_that_stops():
    stopping = editor(Script(closing_message("Why.")))
    with stopping as env, pytest.raises(UnityError, match=r"has stopped\. Why\."):
        env.reset()


def test_a_player_that_hangs_up_while_it_waits():
    connected, gone = threading.Event(), threading.Event()

    def player(port):
        hello, ready = map(as_bytes, Script().outputs)
        with dial(port) as call:
            call(hello)
            waiting = call.future(ready)
            connected.wait(60)
            waiting.cancel()
        gone.set()

    with editor(player) as env:
        connected.set()
        assert eventually(lambda: gone.is_set() and not env._player._listener._calls.empty())
        with pytest.raises(UnityError, match="dropped the connection"):
            env.reset()


def test_a_second_player_is_turned_away_and_the_first_plays_on():
    with editor(Script(report(agent(5)))) as env:
        with dial(env.port) as call, pytest.raises(grpc.RpcError, match="another player"):
            call(as_bytes(report(agent(6))))
        env.reset()
        assert list(env.get_steps(NAME)[0]) == [5]


def test_a_seed_at_reset_is_not_dropped_in_silence():
    with editor(Script(message())) as env, pytest.warns(UserWarning, match="takes no seed"):
        env.reset(seed=1)


@posix_only
def test_the_command_line_and_the_log_of_a_player_that_dies(tmp_path):
    player = shell_script(tmp_path, 'printf "%s|" "$@" > "$6"; exit 3')
    options = {"no_graphics": True, "additional_args": ["a b"], "log_folder": tmp_path / "new"}
    with pytest.raises(UnityError, match="exited with code 3") as caught:
        UnityEnvironment(player, worker_id=2, base_port=0, **options)
    log = tmp_path / "new" / "Player-2.log"
    flag, port, *rest = log.read_text().split("|")
    assert [flag, *rest] == f"--mlagents-port|-nographics|-batchmode|-logFile|{log}|a b|".split("|")
    assert is_free(int(port))
    assert f"{log}, ends with:\n    {log.read_text()}" in str(caught.value)


@posix_only
def test_without_a_fresh_log_the_output_is_shown(tmp_path):
    (tmp_path / "Player-0.log").write_text("An earlier run.")
    player = shell_script(tmp_path, "echo No display. >&2; kill -9 $$")
    with pytest.raises(UnityError, match=r"(?s)killed by signal 9.*output ends with:\s+No display"):
        UnityEnvironment(player, base_port=0, log_folder=tmp_path)


@posix_only
def test_a_player_that_may_not_be_run(tmp_path):
    (tmp_path / "player").touch()
    with pytest.raises(UnityError, match="chmod"):
        UnityEnvironment(tmp_path / "player", base_port=0)


@linux_only
def test_a_player_that_never_connects_is_killed_with_its_children(tmp_path):
    with pytest.raises(UnityTimeoutError, match="did not connect"):
        UnityEnvironment(shell_script(tmp_path, NEVER_CONNECTS), base_port=0, timeout_wait=1)
    assert eventually(lambda: not any(map(runs, pids(tmp_path))))


@pytest.fixture
def noted_build(tmp_path):
    """A build of Goal that notes its process."""
    build(tmp_path, "Goal")
    return shell_script(tmp_path, 'echo $$ > pids; exec ./player "$@"', "noted")


@linux_only
def test_a_player_that_is_killed_in_play(noted_build, tmp_path):
    with UnityEnvironment(noted_build, base_port=0) as env:
        env.reset()
        os.kill(*pids(tmp_path), signal.SIGKILL)
        with pytest.raises(UnityError, match="killed by signal 9"):
            env.step()
        assert is_free(env.port)


@linux_only
def test_a_player_that_will_not_quit_is_killed(noted_build, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_QUIT_SECONDS", 0.1)
    with UnityEnvironment(noted_build, base_port=0) as env:
        (pid,) = pids(tmp_path)
        os.kill(pid, signal.SIGSTOP)
    assert (runs(pid), is_free(env.port)) == (False, True)


TRAINER = """
import sys
from simple_rl_envs.unity import UnityEnvironment
env = UnityEnvironment(sys.argv[1], base_port=0)
env.reset()
raise RuntimeError("Never closed.")
"""


@linux_only
def test_a_trainer_that_raises_exits_and_takes_its_player_along(noted_build, tmp_path):
    command = [sys.executable, "-c", TRAINER, noted_build]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stderr.endswith("RuntimeError: Never closed.\n")
    assert not runs(*pids(tmp_path))


@linux_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_trainer_that_is_signalled_takes_even_a_stuck_player_along(tmp_path, name):
    player = shell_script(tmp_path, f"sleep 0.2; {NEVER_CONNECTS}")
    command = [sys.executable, "-c", TRAINER, player]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as trainer:
        started = pids(tmp_path)
        assert all(map(runs, started))
        trainer.send_signal(getattr(signal, name))
    assert trainer.returncode == -getattr(signal, name)
    assert eventually(lambda: not any(map(runs, started)))
