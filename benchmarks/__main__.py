"""Run the benchmarks, print their tables, and write into docs/speed.md those that it shows.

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
    "features": (),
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
        if section == "tables":
            rows = module.run(only)
            return {section: rows, "tables_digest": module.digest(rows)}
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


def filled(page, tables, caption):
    """The page with each table between its `<!-- place -->`, if it has one, and `<!-- end -->`."""
    places = [place for place in tables if f"<!-- {place} -->" in page]
    for place in places:
        before, mark, rest = page.partition(f"<!-- {place} -->")
        text = markdown(tables[place]) + (f"\n\n{caption}" if place == places[-1] else "")
        page = f"{before}{mark}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"
    return page


def record(section, tables):
    PAGE.write_text(filled(PAGE.read_text("utf-8"), tables, setting(section)), "utf-8")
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
        print(f"## {section} ({took})", *map(markdown, tables.values()), sep="\n\n")
        print(f"\n{setting(section)}\n" if tables else "", flush=True)
        if tables and not options.only:
            record(section, tables)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
