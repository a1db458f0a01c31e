"""The domains of plain URLs. In Python these loops would cost as much as featurizing a URL."""

cdef Py_ssize_t LONGEST_HOST = 253


def lone_urls(contents):
    """Return the URL of each content that has one and nothing else to search, and "" otherwise."""
    return [
        url if each.text is None and each.email is None and type(url := each.url) is str else ""
        for each in contents
    ]


def known_domains(list urls, dict domains, domain_of):
    """Return the domain of each URL's host, or None for "". The hosts must be plain names."""
    return [(domains.get(host) or domain_of(host)) if (host := _host(url)) else None for url in urls]


def domains_above(list urls):
    """Return each URL's host and the domains above it. The hosts must be plain names."""
    cdef Py_ssize_t dot
    found = []
    for url in urls:
        host = <str> _host(url)[-LONGEST_HOST - 1 :].lower()
        names, dot = [host], host.find(".")
        while dot >= 0:
            names.append(host[dot + 1 :])
            dot = host.find(".", dot + 1)
        found.append(names)
    return found


cdef str _host(str url):
    cdef Py_ssize_t start = 8 if url.startswith("https://") else 7 if url.startswith("http://") else 0
    cdef Py_ssize_t stop = url.find("/", start)
    return url[start:] if stop < 0 else url[start:stop]
