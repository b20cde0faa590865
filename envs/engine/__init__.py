"""The engine: it runs any task's rules for any number of agents.

`lifecycle` runs the rules once on symbolic `values`, with time limits and restarts around them,
and so records a `program`. `schedule` puts that in order, and `loop_source` or `array_source` write
it out as a function, which `backends` compile. A `Game` owns the state that these functions change.
`reporter` presents a game as protocol steps, and `direct` as the dense slots that adapters read.
"""
