"""A font five pixels high."""

from __future__ import annotations

import numpy as np

from ..protocol.arrays import Array

# Each glyph is five digits in base 32, a row each from the top, whose bits are its pixels.
_GLYPHS = {
    entry[0]: entry[1:]
    for entry in """
    A25755 B65656 C34443 D65556 E74647 F74644 G34553 H55755 I72227 J11152 K55655 L44447 Mhrlhh
    N9db99 O25552 P65644 Q25563 R65655 S34216 T72222 U55557 Vhhaa4 Whhlrh X55255 Y55222 Z71247
    075557 126227 261247 361216 455711 574616 634757 771222 875757 975716
    .00002 ,00024 :02020 -00700 +02720 =07070 /11244 (12221 )42224 [32223 ]62226 *52500 ?61202
    """.split()  # noqa: SIM905
}
_WIDTHS = {"M": 5, "N": 4, "V": 5, "W": 5}  # All others are 3.


def lettering(text: str) -> Array:
    """A bool array that is True where the text has ink. Unknown characters are left blank."""
    return np.concatenate([_glyph(character) for character in text.upper() or " "], axis=1)


def _glyph(character: str) -> Array:
    rows = np.array([int(row, 32) << 1 for row in _GLYPHS.get(character, "00000")])  # And a gap.
    return (rows[:, None] >> np.arange(_WIDTHS.get(character, 3), -1, -1)) & 1 == 1
