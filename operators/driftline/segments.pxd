cpdef enum Segment:
    # In the order in which they stand in a message. The first three make up its whole.
    CONTEXT, TEXT, LINKS, LINK, WORDS
    # For `assemble` only: entries that have their markers already.
    ATTACHED
