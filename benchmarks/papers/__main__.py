"""Reproduce the experiments of the two papers: python -m benchmarks.papers DATA_FOLDER."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.papers import iis, iis_text, lslda

EXPERIMENTS = {
    "boundary": lslda.boundary,
    "pendigits": lslda.pendigits,
    "new-classes": lslda.new_classes,
    "directions": iis.directions,
    "mislabelling": iis.mislabelling,
    "text": iis_text.categorisation,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has pendigits, ohsumed5 and ag_news as .jsonl.gz")
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"))
    parser.add_argument("--only", choices=EXPERIMENTS, nargs="+", default=list(EXPERIMENTS))
    options = parser.parse_args()
    options.figures.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for name in options.only:
            print(f"## {name}\n")
            EXPERIMENTS[name](options.data, options.figures)


if __name__ == "__main__":
    main()
