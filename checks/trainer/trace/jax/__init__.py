"""The recorder for JAX.

While JAX traces the trainer, hooks leave notes in its program. They compute nothing. When the
program is run, `interpreter` compiles it piece by piece and shows the noted values to the recorder.
"""
