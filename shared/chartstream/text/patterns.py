"""Regular expression fragments that sections and assertion rules share."""

LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"
LETTER = r"[^\W\d_]"
GAP = rf"[^\S{LINE_BREAKS}]"
