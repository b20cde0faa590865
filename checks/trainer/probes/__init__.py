"""The probes: tiny games in which one fault changes what is learned, and their judging.

Every game keeps to these habits:

- An episode has at least two steps. Ordinary code takes the deviation of an episode's returns, or
  expects a live next state in every batch.
- The wrong option never takes more steps than the right one, so no entropy bonus can favour it.
- Rewards stay within [-1, 1], so that clipping them changes nothing.
- A pass is earned. Either the wrong option pays more at once, so that a trainer starts out wrong,
  or a control question takes more training than the fault needs to appear.
"""
