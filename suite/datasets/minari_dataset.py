"""Episodes as a Minari dataset."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import concatenate, create_empty_array

from simple_rl_envs.datasets.hdf5_guards import DeferredInterrupt, FailSafeFile
from simple_rl_envs.datasets.staging import fitting, staged
from simple_rl_envs.envs import BehaviorSpec, Episode
from simple_rl_envs.envs.errors import InvalidValueError, import_extra
from simple_rl_envs.envs.protocol.specs import own_spec
from simple_rl_envs.wrappers.common.options import AdapterOptions
from simple_rl_envs.wrappers.spaces.action_codec import ActionCodec
from simple_rl_envs.wrappers.spaces.observation_codec import ObservationCodec

#: Of what is ours in a dataset: the metadata under `simple_rl_envs`, that of episodes, and infos.
FORMAT_VERSION = 1


def write_minari(
    dataset_id: str,
    spec: BehaviorSpec,
    episodes: Iterable[Episode],
    *,
    overwrite: bool = False,
    env_spec: EnvSpec | None = None,
    metadata: Mapping[str, Any] | None = None,
    **options: Any,
) -> Path:
    """Write a dataset that `minari.load_dataset(dataset_id)` loads, and return its folder.

    Episodes are written as they come, in the spaces that the adapters would give. If writing fails
    or is interrupted, nothing is left of it, and an earlier dataset of that id stays.

    Args:
        dataset_id: Such as `"mine/goal-v0"`.
        spec: The spec of the episodes' behavior.
        episodes: From `RecordEnvironment`.
        overwrite: Replace a dataset of that id.
        env_spec: What the dataset's `recover_environment` makes.
        metadata: Further entries of the dataset's metadata, such as `description`.
        **options: See `AdapterOptions`.
    """
    with DeferredInterrupt() as interrupt:
        for module in ("minari", "h5py", "PIL"):
            import_extra(module, "minari", "Writing a Minari dataset")
        import minari
        from minari.namespace import create_namespace, list_local_namespaces

        spec, own_options = own_spec(spec), ("overwrite", "env_spec", "metadata")
        encoder = _Encoder(spec, AdapterOptions.read(options, own_options))
        namespace, target = _locate(dataset_id)
        entries = {**(metadata or {}), "dataset_id": dataset_id}
        entries["minari_version"] = minari.__version__
        entries["simple_rl_envs"] = {
            **entries.get("simple_rl_envs", {}),
            "format_version": FORMAT_VERSION,
        }
        with staged(target, overwrite) as folder:
            folder.mkdir()
            storage = _new_storage(folder / "data", encoder, env_spec)
            storage.update_metadata(entries)
            _store(storage, encoder, interrupt.interruptible(fitting(episodes, spec)))
            interrupt.check()
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
    return target


def _store(storage: Any, encoder: _Encoder, episodes: Iterable[Episode]) -> None:
    from minari.data_collector import EpisodeBuffer

    agents = []

    def buffers() -> Iterator[Any]:
        for episode in episodes:
            agents.append({n: getattr(episode, n) for n in ("behavior", "agent_id", "group_id")})
            yield EpisodeBuffer(**encoder.fields(episode))
            file.check()

    with FailSafeFile(storage._file_path) as file:
        storage._file_path = file  # Minari hands it to h5py, which takes an open file too.
        storage.update_episodes(buffers())
        file.check()
        storage.update_episode_metadata(agents)
        file.check()


def _locate(dataset_id: str) -> tuple[str | None, Path]:
    """The id's namespace, and its folder, which must be free or hold a dataset."""
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage.datasets_root_dir import get_dataset_path

    try:
        namespace = parse_dataset_id(dataset_id)[0]
    except (TypeError, ValueError):
        raise InvalidValueError(
            "A Minari dataset id is a name with a version, and may have a namespace, as in "
            f"'mine/goal-v0'; got {dataset_id!r}. MINARI_DATASETS_PATH sets the folder."
        ) from None
    target = get_dataset_path(dataset_id)
    if target.exists() and not (target / "data").is_dir():
        raise InvalidValueError(f"{target} exists and is not a dataset: choose another id.")
    return namespace, target


def _new_storage(path: Path, encoder: _Encoder, env_spec: EnvSpec | None) -> Any:
    """A storage that keeps images exact. By default Minari would compress them as JPEG."""
    from minari.dataset.minari_storage import MinariStorage

    exact: dict[str, Any] = {"jpeg_encoding": False}
    if "jpeg_encoding" not in inspect.signature(MinariStorage.new).parameters:
        # In 0.5.3, the last release for Python 3.10, only another dtype keeps it from doing so.
        exact, encoder.image_dtype = {}, np.int16
    observation_space, action_space = encoder.observation_space(), encoder.actions.space
    return MinariStorage.new(path, observation_space, action_space, env_spec, **exact)


class _Encoder:
    """Puts episodes into the adapters' spaces."""

    def __init__(self, spec: BehaviorSpec, options: AdapterOptions) -> None:
        if options.observes_masks:
            raise InvalidValueError(
                "A dataset keeps masks in its infos, so mask_format='observation' is refused."
            )
        self._codec = ObservationCodec(
            spec.observation_specs, options.uint8_visual, options.safe_keys
        )
        self.actions = ActionCodec(spec.action_spec, options)
        self.image_dtype: type[np.integer[Any]] = np.uint8
        self._separate = options.group_reward == "separate"

    def observation_space(self) -> spaces.Space[Any]:
        """The adapters' space, with images in `image_dtype`."""

        def widened(box: Any) -> spaces.Space[Any]:
            return spaces.Box(0, 255, box.shape, self.image_dtype) if box.dtype == np.uint8 else box

        space = self._codec.space
        if isinstance(space, spaces.Dict):
            return spaces.Dict({name: widened(part) for name, part in space.items()})
        return widened(space)

    def fields(self, episode: Episode) -> dict[str, Any]:
        """The arguments of Minari's `EpisodeBuffer`. Infos have a row for each observation."""
        space, last = self.actions.space, np.arange(len(episode)) == len(episode) - 1
        continuous = episode.action.continuous.clip(-1, 1).tolist()
        actions = list(map(self.actions.encode, continuous, episode.action.discrete.tolist()))
        batch: Any = create_empty_array(space, len(episode))
        infos = {"group_reward": np.append(np.zeros(1), episode.group_reward)}
        if episode.action_mask:
            allowed = ~np.concatenate(episode.action_mask, axis=1)
            allowed = np.pad(allowed, ((0, 1), (0, 0)), constant_values=True)
            infos["action_mask"] = self.actions.flat_masks(allowed)
        return {
            "observations": self._observations(episode),
            "actions": concatenate(space, actions, batch),
            "rewards": episode.reward.astype(float)
            + (0 if self._separate else infos["group_reward"][1:]),
            "terminations": last & (not episode.interrupted),
            "truncations": last & episode.interrupted,
            "infos": infos,
        }

    def _observations(self, episode: Episode) -> Any:
        def widened(array: Any) -> Any:
            return array.astype(self.image_dtype) if array.dtype == np.uint8 else array

        batch = self._codec.batch(episode.obs)
        if isinstance(batch, dict):
            return {name: widened(part) for name, part in batch.items()}
        return widened(batch)
