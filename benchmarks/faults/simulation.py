"""python -m benchmarks.faults.simulation [--schedules N]. It needs no broker."""

import logging
import time
from collections import Counter

import click

from harness.simulation.schedules import KINDS, nth_schedule, run


@click.command()
@click.option("--schedules", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--first", type=click.IntRange(min=0), default=0, help="The first one's number.")
def main(schedules, first):
    """Drive real workers through seeded schedules of faults. Exit with 1 if any goes wrong."""
    logging.disable(logging.WARNING)
    totals, failed = Counter(), 0
    for number in range(first, first + schedules):
        result = run(nth_schedule(number))
        totals += result.faults + Counter(labels=result.labelled.total())
        if problems := result.all_problems():
            failed += 1
            kind = KINDS[number % len(KINDS)].__name__
            click.echo(f"schedule {number} ({kind}): {', '.join(problems)}")
    click.echo(
        f"{schedules - failed} of {schedules} schedules held, in {time.process_time():.0f} s of CPU"
    )
    for what, count in sorted(totals.items()):
        click.echo(f"  {what}: {count:,}")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
