"""The blend's way to judge parts. Its sums add up, so each segment is scanned only once."""

from driftline.arrays cimport Row
from driftline.models.parts.judge cimport Judge
from driftline.models.parts.views cimport View
from driftline.models.solvers._blend cimport is_contradicted, learn_row
from driftline.models.solvers._mixer cimport checked_mixer, learn_summary, mix
from driftline.models.solvers.newton cimport Mixer
from driftline.models.solvers.summaries cimport (
    Blend, Inputs, Sums, add_up, checked_blend, summarise, summarise_sums,
)

from numpy import empty


cdef class BlendJudge(Judge):
    """Call `use` first. It needs a model of two classes or more."""

    cdef Blend blend
    cdef Mixer mixer
    cdef Sums* running  # For each segment and class, the sums over the segments before it.
    cdef Inputs* summary

    def use(self, table, constant, double unit, mixer_arrays):
        batch, n_classes = self.batch, self.n_classes
        self.blend = checked_blend(batch, table, constant, unit)
        self.mixer = checked_mixer(batch, mixer_arrays)
        if not self.blend.n_classes == self.mixer.n_classes == n_classes:
            raise ValueError("The solver and the mixer differ in classes.")
        self.running = <Sums*> batch.allocate((self.most_segments + 1) * n_classes, sizeof(Sums))
        self.summary = <Inputs*> batch.allocate(n_classes, sizeof(Inputs))

    def logits(self):
        result = empty((self.batch.size, self.n_classes))
        logits = self.batch.matrix(result, self.batch.size, self.n_classes)
        with nogil:
            for at in range(self.batch.size):
                if self.read(at):
                    self._judge(logits[at])
                else:
                    summarise(&self.blend, self.row, 1.0, self.summary)
                    mix(self.mixer.weights, self.summary, logits[at], self.n_classes)
        return result

    def learn(self, double beta, double ridge, labels, calibrates, Py_ssize_t stop_from):
        """Return the logits from before each row was learned, and the new unit."""
        cdef bint has_parts, teaches_mixer
        cdef Row row
        batch, n_classes, summary = self.batch, self.n_classes, self.summary
        result, done = empty((batch.size, n_classes)), batch.size
        logits = batch.matrix(result, batch.size, n_classes)
        targets, is_sample = batch.targets(labels, batch.size), batch.mask(calibrates, batch.size)
        steps, unjudged = batch.zeros(n_classes), batch.zeros(n_classes)
        with nogil:
            for at in range(batch.size):
                has_parts, target, teaches_mixer = self.read(at), targets[at], is_sample[at]
                row = self.row
                if has_parts:
                    self._judge(logits[at])
                    if not 0 <= target < n_classes:
                        continue
                    lesson = self.lesson(target)
                    row = self.row_of(self.views[lesson])
                    teaches_mixer &= self.calibrates(lesson)
                spread = summarise(&self.blend, row, ridge, summary)
                own_logits = unjudged if has_parts else logits[at]
                mix(self.mixer.weights, summary, own_logits, n_classes)
                if not 0 <= target < n_classes:
                    continue
                if at >= stop_from and is_contradicted(summary, n_classes, target):
                    done = at
                    break
                learn_row(&self.blend, row, summary, spread, target, beta, ridge, steps)
                if teaches_mixer:
                    learn_summary(self.mixer, summary, own_logits, target)
                if has_parts and is_sample[at]:
                    self.follow(target)
        return result[:done], self.blend.unit

    cdef void _judge(self, double* logits) noexcept nogil:
        """Find the suspicion of every view, and fill in the logits of the one that decides."""
        n_classes = self.n_classes
        for segment in range(self.views[0].own.stop if self.whole_only else self.n_segments):
            add_up(&self.blend, self.entries(self.segments[segment]), 1.0)
            for k in range(n_classes):
                sums = self.running + (segment + 1) * n_classes + k
                sums[0] = self.blend.sums[k]
                _add(sums, sums - n_classes, self.running, 1.0)
        for at in range(self.count):
            self._score(self.views + at, logits)
            self.views[at].suspicion = self.suspicion(logits)
        worst = self.views + self.worst()
        self._score(worst, logits)
        if not self.whole_only:
            logits[self.benign] += self.margin(worst)

    cdef void _score(self, View* view, double* logits) noexcept nogil:
        n_classes = self.n_classes
        for k in range(n_classes):
            sums, running = self.blend.sums + k, self.running + k
            sums[0] = Sums(0, 0, 0, 0, 0, 0, 0, 0)
            shared, own = view.shared, view.own
            _add(sums, running + shared.stop * n_classes, running + shared.first * n_classes, 1.0)
            _add(sums, running + own.stop * n_classes, running + own.first * n_classes, view.scale)
        size = self.n_entries(view.shared) + self.n_entries(view.own)
        summarise_sums(&self.blend, size, self.summary)
        mix(self.mixer.weights, self.summary, logits, n_classes)


cdef inline void _add(Sums* sums, Sums* later, Sums* earlier, double scale) noexcept nogil:
    """Add the entries between two running sums, as if their values were multiplied by `scale`."""
    square = scale * scale
    sums.fit += scale * (later.fit - earlier.fit)
    sums.rare_fit += scale * (later.rare_fit - earlier.rare_fit)
    sums.votes += square * (later.votes - earlier.votes)
    sums.rare_votes += square * (later.rare_votes - earlier.rare_votes)
    sums.squared_votes += square * (later.squared_votes - earlier.squared_votes)
    sums.cubed_votes += square * (later.cubed_votes - earlier.cubed_votes)
    sums.unseen += square * (later.unseen - earlier.unseen)
    sums.squares += square * (later.squares - earlier.squares)
