"""The few numbers that sum an event up for the mixer, from the rows of `BlendSolver`'s table."""

from libc.string cimport memcpy

from driftline.arrays cimport vectorized_void
from driftline.models.solvers.table cimport EVIDENCE, look_ahead, row_of

from numpy import empty, float32, zeros

from driftline.models.solvers import solver

cdef double CONSTANT = solver.CONSTANT
# Events of each kind that a vote assumes before it has seen any.
cdef double VOTE_PRIOR = 0.15
# A feature that was seen this often counts half in the rare inputs.
cdef double RARE_COUNT = 4.0


def of_rows(table, constant, double unit, rows):
    """Return the inputs for each row and class."""
    batch = Batch(rows, len(table))
    batch.is_scoring = True
    blend = checked_blend(batch, table, constant, unit)
    result = empty((batch.size, blend.n_classes, N_INPUTS))
    summaries = batch.matrix(result, batch.size, blend.n_classes * N_INPUTS)
    with nogil:
        for at in range(batch.size):
            summarise(&blend, batch.row(at), 1.0, <Inputs*> summaries[at])
    return result


def of_entries(table, constant, double unit, rows):
    """Return each entry's part of one row's inputs. No entry has a part in the prior or length."""
    batch = Batch(rows, len(table))
    if batch.size != 1:
        raise ValueError(f"Shares are those of one row, not of {batch.size}.")
    batch.is_scoring = True
    blend, row = checked_blend(batch, table, constant, unit), batch.row(0)
    result = zeros((row.size, blend.n_classes, N_INPUTS))
    shares = batch.matrix(result, row.size, blend.n_classes * N_INPUTS)
    whole = <Sums*> batch.allocate(blend.n_classes, sizeof(Sums))
    with nogil:
        add_up(&blend, row, 1.0)
        memcpy(whole, blend.sums, blend.n_classes * sizeof(Sums))
        for entry in range(row.size):
            add_up(&blend, Row(row.features + entry, row.values + entry, 1, 1), 1.0)
            for k in range(blend.n_classes):
                _normalise(blend.sums[k], whole[k], shares[entry] + k * N_INPUTS)
    return result


cdef Blend checked_blend(Batch batch, table, constant, double unit) except *:
    cdef Py_ssize_t n_features = len(table), n_classes = max(2, len(constant) // 2)
    width, columns = 2 * n_classes, batch.zero_matrix(6, batch.longest)
    votes = <int64_t*> batch.allocate(batch.longest, sizeof(int64_t))
    return Blend(
        Table(<float*> batch.written(table, float32, n_features * width), n_features, width),
        batch.vector(constant, width), n_classes, unit,
        Entries(columns[0], columns[1], columns[2], columns[3], columns[4], votes, columns[5]),
        <Sums*> batch.allocate(n_classes, sizeof(Sums)),
    )


cdef double summarise(Blend* blend, Row row, double ridge, Inputs* summary) noexcept nogil:
    """Fill in each class's inputs and each entry's gain, and return the sum of gain times value."""
    spread = add_up(blend, row, ridge)
    summarise_sums(blend, row.size, summary)
    return spread


cdef void summarise_sums(Blend* blend, Py_ssize_t n_entries, Inputs* summary) noexcept nogil:
    """Fill in each class's inputs from its sums."""
    events, unit = _events(blend), blend.unit
    for k in range(blend.n_classes):
        own = blend.constant[2 * k + 1]
        _normalise(blend.sums[k], blend.sums[k], summary[k])
        summary[k][PRIOR] = _log_ratio(own + unit, events - own + unit) / 3.0
        summary[k][LENGTH] = _log_ratio(1.0 + n_entries, 160.0) / 3.0
        summary[k][ONE] = 1.0
        if k:
            summary[k][FIT] += CONSTANT * blend.constant[2 * k]
            summary[0][FIT] -= CONSTANT * blend.constant[2 * k]


cdef void _normalise(Sums part, Sums whole, double* inputs) noexcept nogil:
    """Turn one class's sums over `part` of an event into inputs.

    Means are weighted by x². The factors bring all inputs to about one scale.
    """
    squares = whole.squares + 1e-100
    inputs[FIT], inputs[RARE_FIT] = part.fit, 2.0 * part.rare_fit
    inputs[VOTE], inputs[RARE_VOTE] = part.votes / squares, 2.0 * part.rare_votes / squares
    inputs[LOUD_VOTE] = part.cubed_votes / (3.0 * (whole.squared_votes + 0.05 * squares))
    inputs[UNSEEN] = part.unseen / squares


cdef double _events(Blend* blend) noexcept nogil:
    events = 0.0
    for k in range(blend.n_classes):
        events += blend.constant[2 * k + 1]
    return events


cdef double add_up(Blend* blend, Row row, double ridge) noexcept nogil:
    """Fill in each class's sums and each entry's gain, and return the sum of gain times value."""
    sums, later_counts, spread = blend.sums, blend.entries.later_counts, 0.0
    if blend.n_classes == 2:  # The first class is the mirror image of the second.
        spread = _add_up_class(blend[0], 1, row, ridge)
        sums[0] = sums[1]
        sums[0].votes, sums[0].rare_votes = -sums[1].votes, -sums[1].rare_votes
        sums[0].cubed_votes = -sums[1].cubed_votes
    else:
        for entry in range(row.size):
            later_counts[entry] = 0.0
            for k in range(2, blend.n_classes):
                later_counts[entry] += row_of(blend.table, row.features[entry])[2 * k + 1]
        for k in range(blend.n_classes):
            spread = _add_up_class(blend[0], k, row, ridge)
    sums[0].fit = sums[0].rare_fit = 0.0
    for k in range(1, blend.n_classes):
        sums[0].fit -= sums[k].fit
        sums[0].rare_fit -= sums[k].rare_fit
    return spread


cdef double _add_up_class(Blend blend, Py_ssize_t k, Row row, double ridge) noexcept nogil:
    """Do the same for class k. Sums go in the order of the entries, whatever the processor."""
    cdef Sums sums = Sums(0, 0, 0, 0, 0, 0, 0, 0)
    entries, unit, spread = blend.entries, blend.unit, 0.0
    for entry in range(row.size):
        look_ahead(blend.table, row, entry)
        learned, value = row_of(blend.table, row.features[entry]), row.values[entry]
        count = <double> learned[1] + learned[3] + entries.later_counts[entry]
        fit, gain = value * learned[2 * k], value / (ridge * unit + learned[EVIDENCE])
        entries.counts[entry], entries.own_counts[entry] = count, learned[2 * k + 1]
        entries.fits[entry], entries.gains[entry] = fit, gain
        sums.fit += fit
        sums.unseen += value * value * (count == 0)
        sums.squares += value * value
        spread += gain * value

    own = blend.constant[2 * k + 1]
    _vote(entries, row.size, (_events(&blend) - own + unit) / (own + unit), unit)
    for entry in range(row.size):
        value, vote, rare = row.values[entry], _as_log(entries.votes[entry]), entries.rare[entry]
        weighted = value * value * vote
        sums.rare_fit += entries.fits[entry] * rare
        sums.votes += weighted
        sums.rare_votes += weighted * rare
        sums.squared_votes += weighted * vote
        sums.cubed_votes += weighted * vote * vote
    blend.sums[k] = sums
    return spread


cdef vectorized_void _vote(
    Entries entries, Py_ssize_t size, double rarity, double unit
) noexcept nogil:
    """A vote is the log-odds of a class among a feature's events, were the classes balanced.

    This loop is kept apart from the table and the sums, so that it takes several entries a step.
    """
    half, prior = RARE_COUNT * unit, VOTE_PRIOR * unit
    for entry in range(size):
        count = entries.counts[entry]
        own, others = entries.own_counts[entry] * rarity, count - entries.own_counts[entry]
        assumed = prior * (own + others) + 1e-100
        entries.votes[entry] = _bit_ratio(assumed + count * own, assumed + count * others)
        entries.rare[entry] = half / (half + count)


cdef union Bits:
    double number
    int64_t integer


cdef inline double _log_ratio(double first, double second) noexcept nogil:
    """Return ln(first / second) to within 0.06: a float's bits are nearly its logarithm."""
    return _as_log(_bit_ratio(first, second))


cdef inline int64_t _bit_ratio(double first, double second) noexcept nogil:
    cdef Bits above, below
    above.number, below.number = first, second
    return above.integer - below.integer


cdef inline double _as_log(int64_t bit_ratio) noexcept nogil:
    """AVX2 cannot convert int64, so `_vote` leaves this step out."""
    return <double> bit_ratio * (0.6931471805599453 / 2.0**52)
