"""Run the benchmarks, and write their tables and chart into docs/speed.md.

Peers that are not installed are left out. Sections that are not named keep their figures.
"""

import argparse
import importlib
import os
import platform
import re
import sys
import time
import traceback
from importlib import metadata
from pathlib import Path

from timing import HERE, ONE_THREAD, markdown

PAGE, CHART = HERE.parent / "docs/speed.md", HERE.parent / "docs/figures/speed.png"
# Each section, and the packages besides NumPy and SciPy whose versions bear on it.
SECTIONS = {
    "samplers": ("numpyro", "jax", "nutpie", "pymc"),
    "posteriordb": ("numpyro", "jax"),
    "regression": ("numpyro", "jax"),
    "bambi_process": ("bambi", "pymc"),
    "scaling": (),
    "tables": ("empiricaldist", "lea", "icepool"),
    "sources": (),
    "operations": (),
    "commands": ("bayesian-testing",),
    "large_files": ("duckdb", "dask"),
    "classic": (),
    "honesty": (),
    "formulas": (),
}


def tables_of(section, data, only, seeds):
    """The section's rows, by the name of the place on the page where they go."""
    if section not in ("samplers", "posteriordb", "regression"):
        module = importlib.import_module("honesty.formulas" if section == "formulas" else section)
        if section == "bambi_process":
            return {section: module.run(data, only)} if data else {}
        if section not in ("honesty", "formulas"):
            return {section: module.run(only)}
        return module.run(range(*seeds)) if only in section else {}
    import samplers

    if section == "posteriordb":
        return {section: samplers.posteriordb(data / "data/posteriordb", only)} if data else {}
    if section == "regression":
        return {section: samplers.regression(data, only)} if data else {}
    parts = samplers.warm, samplers.whole_process, samplers.by_hand
    return {part.__name__: part(only) for part in parts}


def setting(section):
    """The command, the processor and the versions behind a section's figures."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    installed = {
        each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()
    }
    packages = [name for name in ("numpy", "scipy", *SECTIONS[section]) if name in installed]
    return (
        f"From `python benchmarks {section}` on {named[1] if named else platform.machine()} "
        f"({os.cpu_count()} cores), with Python {platform.python_version()}, "
        f"{', '.join(f'{name} {installed[name]}' for name in packages)}."
    )


def write(place, text):
    """Put text between `<!-- place -->` and `<!-- end -->` on the page."""
    before, mark, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {place} -->")
    if not mark:
        raise LookupError(f"{PAGE} has no place marked {place}.")
    PAGE.write_text(f"{before}{mark}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


def record(section, tables):
    for last, (place, rows) in enumerate(tables.items(), 1 - len(tables)):
        write(place, markdown(rows) + ("" if last else f"\n\n{setting(section)}"))
    if section == "samplers":
        from chart import draw

        draw({"Warm": tables["warm"], "Whole process": tables["whole_process"]}, CHART)


def main():
    parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--data", type=Path, help="the folder that holds data/ and reference/")
    parser.add_argument("--only", default="", help="print the rows with this text; write nothing")
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=(0, 2000), help="of models: the first, and the end"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    os.environ.update(ONE_THREAD, MPLBACKEND="Agg")
    failed = []
    for section in options.sections or SECTIONS:
        start = time.perf_counter()
        try:
            tables = tables_of(section, options.data, options.only, options.seeds)
        except Exception:
            # One failure does not cost the other sections their run.
            traceback.print_exc()
            failed.append(section)
            continue
        took = f"{time.perf_counter() - start:.0f} s" if tables else "skipped"
        print(f"## {section} ({took})", *map(markdown, tables.values()), "", sep="\n\n", flush=True)
        if not options.only:
            record(section, tables)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
