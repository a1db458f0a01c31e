"""The kernel of `linked_domains`. In Python this loop would cost as much as featurizing a URL."""


def lone_urls(contents):
    """Return the URL of each content that has one and nothing else to search, and "" otherwise."""
    return [
        url if each.text is None and each.email is None and type(url := each.url) is str else ""
        for each in contents
    ]


def known_domains(list urls, dict domains, domain_of):
    """Return the domain of each URL's host, or None for "". The hosts must be plain names."""
    cdef str url
    cdef Py_ssize_t start, stop
    found = []
    for url in urls:
        start = 8 if url.startswith("https://") else 7 if url.startswith("http://") else 0
        stop = url.find("/", start)
        host = url[start:] if stop < 0 else url[start:stop]
        found.append(domains.get(host) or domain_of(host) if host else None)
    return found
