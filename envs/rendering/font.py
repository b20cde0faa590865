"""A font of three by five pixels."""

from __future__ import annotations

import numpy as np

from ..protocol.arrays import Array

HEIGHT = 5

# Each glyph is five octal digits, a row each from the top, whose three bits are its pixels.
_GLYPHS = {
    entry[0]: entry[1:]
    for entry in """
    A25755 B65656 C34443 D65556 E74647 F74644 G34553 H55755 I72227 J11152 K55655 L44447 M57755
    N65555 O25552 P65644 Q25563 R65655 S34216 T72222 U55557 V55552 W55775 X55255 Y55222 Z71247
    075557 126227 261247 361216 455711 574616 634757 771222 875757 975716
    .00002 ,00024 :02020 -00700 +02720 =07070 /11244 (12221 )42224 [32223 ]62226 *52500 ?61202
    """.split()  # noqa: SIM905
}


def lettering(text: str) -> Array:
    """A bool array that is True where the text has ink. Unknown characters are left blank."""
    rows = np.array([[int(row) for row in _GLYPHS.get(c, "00000")] for c in text.upper() or " "])
    ink = (rows.T[:, :, None] & np.array([4, 2, 1, 0])) > 0
    return ink.reshape(HEIGHT, -1)
