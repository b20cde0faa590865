"""The suite's tasks, one small game a file, written with `envs.rules` as yours would be."""
