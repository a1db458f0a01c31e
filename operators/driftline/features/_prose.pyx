"""Quick looks that spare most text the patterns for links and markup."""

# The bytes at which a hint can start.
cdef bint[256] MAY_HINT = [code in b"*_~|`./&<[]({-\xe2\xe3\xef" for code in range(256)]


def words_to_search(text):
    """Return the words that may hold a link."""
    # The blanks let `_hints_at_link` look around.
    cdef bytes encoded = f"    {text}    ".encode("utf-8", "surrogatepass")
    cdef const unsigned char* data = encoded
    cdef Py_ssize_t at = 4, start, size = len(encoded) - 4
    words = []
    while at < size:
        if MAY_HINT[data[at]] and _hints_at_link(data + at):
            start = at
            while not _is_space(data[start - 1]):
                start -= 1
            while not _is_space(data[at]):
                at += 1
            words.append(encoded[start:at].decode("utf-8", "surrogatepass"))
        at += 1
    return words


def unplain(list texts, Py_ssize_t longest):
    """Return the positions of all texts but those without links, which read as they are written."""
    cdef bytes encoded
    found = []
    for at in range(len(texts)):
        encoded = f"    {texts[at]}    ".encode("utf-8", "surrogatepass")
        if len(encoded) > longest or _is_unplain(encoded, len(encoded) - 4):
            found.append(at)
    return found


cdef bint _is_unplain(const unsigned char* data, Py_ssize_t size) noexcept nogil:
    for at in range(4, size):
        if MAY_HINT[data[at]] and (_hints_at_link(data + at) or _hints_at_more(data + at)):
            return True
    return False


cdef inline bint _hints_at_link(const unsigned char* here) noexcept nogil:
    if here[0] == ord("."):  # As in `.com`, `www.1`, or `.7/` at the end of an address.
        return (
            (_is_letter(here[1]) and _is_letter(here[2]))
            or (here[-1] | 32 == here[-2] | 32 == ord("w") and not _is_space(here[1]))
            or (ord("0") <= here[1] <= ord("9") and _leads_to_path(here + 2))
        )
    if here[0] in b"[({":  # As in `[.]` or `(dot)`.
        return here[1] == ord(".") or (
            here[1] | 32 == ord("d") and here[2] | 32 == ord("o") and here[3] | 32 == ord("t")
        )
    return here[0] == here[1] == ord("/")


cdef inline bint _leads_to_path(const unsigned char* here) noexcept nogil:
    return here[0] in b"/:" or here[1] in b"/:" or here[2] in b"/:"


cdef inline bint _hints_at_more(const unsigned char* here) noexcept nogil:
    """Tell of markup, punycode, and characters that reorder a line or disguise a link."""
    if here[0] in b"&<[":
        return _is_letter(here[1]) or here[1] in b"#/!"
    if here[0] in b"]-":
        return here[1] == ord("(") or (here[1] == ord("-") and here[-1] | 32 == ord("n"))
    if here[0] < 128:
        return here[0] in b"*_~|`" and not _is_space(here[1])
    cdef int code = (here[0] & 15) << 12 | (here[1] & 63) << 6 | here[2] & 63
    return code in (0x200F, 0x202B, 0x202D, 0x202E, 0x2067) or (
        code in (0x2024, 0x3002, 0xFE52, 0xFF0E, 0xFF0F, 0xFF61)
    )


cdef inline bint _is_letter(unsigned char code) noexcept nogil:
    return code > 127 or ord("a") <= code | 32 <= ord("z")


cdef inline bint _is_space(unsigned char code) noexcept nogil:
    return code == ord(" ") or ord("\t") <= code <= ord("\r")
