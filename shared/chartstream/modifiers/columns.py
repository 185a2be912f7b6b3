"""The layout of the item matrix.

An item is an entity, a modifier candidate, or a token between them. Items never overlap. They are the rows of
one integer matrix, which compiled functions pass more cheaply than several arrays.
"""

(
    FIRST,  # The index of the first token.
    END,  # The index after the last token.
    SYMBOL,  # The hash of the class, or else of the word.
    ORIGIN,  # One of the origins below.
    TYPES,  # The mask of the modifier types that the item may have.
    KIND,  # The entity's kind, or NOT_ENTITY.
    GAP,  # One of the gaps below, which separates the item from the previous one.
    COLUMN_COUNT,
) = range(8)
WORD, PATTERN, HEAD, ENTITY = range(4)
NO_GAP, SPACE_GAP, WIDE_GAP, SENTENCE_GAP, LINE_GAP, PARAGRAPH_GAP = range(6)
