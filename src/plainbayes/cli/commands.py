"""The commands and their options. Each returns the result of the analysis of the same name."""

from __future__ import annotations

import os
from typing import Any

import click

from plainbayes import analyses
from plainbayes.cli.options import column, reads_a_file
from plainbayes.cli.output import answers


def _one_or_all(arguments: tuple[str, ...]) -> str | tuple[str, ...]:
    """A lone argument may be a path, which the analysis tells from a number."""
    return arguments[0] if len(arguments) == 1 else arguments


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="plainbayes")
def main() -> None:
    """Ready Bayesian answers, with no sampling.

    A FILE is CSV or TSV (gzipped too), Parquet or xlsx; a glob in quotes; a folder of Parquet; or
    - for standard input.
    """


@main.command(short_help=analyses.serial_numbers.Serials.question)
@click.argument("data", nargs=-1, required=True, metavar="NUMBERS... | FILE")
@column("--column", "The serial numbers, unless the file has only one column.")
@click.option(
    "--prior",
    type=click.Choice(["uniform", "power"]),
    help="Weigh all totals alike, or a total N by 1/N. [default: power]",
)
@click.option("--max", metavar="N", help="The most that could exist. [default: no cap]")
@click.option("--without-replacement", is_flag=True, help="Nothing could have been seen twice.")
@reads_a_file
@answers
def serials(data: tuple[str, ...], **options: Any) -> analyses.Result:
    """How many exist, from the serial numbers seen?

    \b
    plainbayes serials 60 30 90
    plainbayes serials tanks.csv --column gearbox
    """
    return analyses.serials(_one_or_all(data), **options)


@main.command(short_help=analyses.detecting.Detection.question)
@click.argument("data", nargs=-1, required=True, metavar="COUNTS... | FILE")
@column("--column", "The count in each period, unless the file has only one column.")
@click.option("--efficiency", metavar="P", required=True, help="The chance that one is noticed.")
@click.option("--max-rate", metavar="R", help="The highest possible rate. [default: no cap]")
@reads_a_file
@answers
def detect(data: tuple[str, ...], **options: Any) -> analyses.Result:
    """How many happened, when only some are noticed?

    \b
    plainbayes detect 15 --efficiency 0.1
    plainbayes detect days.csv --column clicks --efficiency 0.1
    """
    return analyses.detect(_one_or_all(data), **options)


@main.command(short_help=analyses.unseen_species.Species.question)
@click.argument("data", nargs=-1, required=True, metavar="COUNTS... | FILE")
@column("--species", "The name of the species. [default: species]")
@column("--count", "How many were seen. [default: count, or else one a row]")
@click.option("--max", metavar="N", help="The most that could exist. [default: no cap]")
@click.option("--concentration", metavar="C|learn", help="How even the shares are. [default: 1]")
@click.option(
    "--more", metavar="N", help="Further sightings to ask about. [default: as many again]"
)
@reads_a_file
@answers
def species(data: tuple[str, ...], **options: Any) -> analyses.Result:
    """How many kinds exist, and what will more sampling find?

    \b
    plainbayes species 3 2 1 --max 30
    plainbayes species birds.csv --species name --concentration learn
    """
    return analyses.species(_one_or_all(data), **options)


@main.command(short_help=analyses.comparison.Comparison.question)
@click.argument("data", nargs=-1, required=True, metavar="NAME=SUCCESSES/TRIALS... | FILE")
@column("--group", "The name of the arm.")
@column("--successes", "The outcome: yes or no, or a number of successes.")
@column("--trials", "The number of trials. Without it, a row is one trial.")
@column("--events", "Or the outcome: a count of events.")
@column("--exposure", "The time or size counted over. Without it, a row is one unit.")
@column("--values", "Or the outcome: a measurement.")
@column("--revenue", "Or the outcome: what one visitor spent, often 0.")
@column("--by", "Answer for each segment.")
@click.option(
    "--adjust",
    metavar="COL",
    multiple=True,
    help="A covariate from before the test; repeatable.",
)
@click.option("--cap", metavar="X", help="Count a larger outcome as X.")
@click.option("--split", metavar="SHARES", help="Check the arms' sizes: 50,50 or A=90,B=10.")
@click.option("--prior", metavar="A,B", help="A Beta [default: 1,1]; for events, a Gamma.")
@click.option(
    "--baseline", metavar="NAME", help="Measure from this arm. [default: control, or first]"
)
@click.option("--margin", metavar="D", help="A difference too small to matter.")
@click.option("--more", metavar="N", help="Say what N more trials in each arm are worth.")
@click.option("--lower-is-better", is_flag=True, help="The best arm is the lowest.")
@reads_a_file
@answers
def compare(data: tuple[str, ...], **options: Any) -> analyses.Result:
    """Which is best, and what does a wrong choice cost?

    \b
    plainbayes compare A=8/10 B=6/10
    plainbayes compare visits.csv --group variant --successes bought
    """
    is_file = len(data) == 1 and (
        "group" in options or "=" not in data[0] or os.path.exists(data[0])
    )
    return analyses.compare(data[0] if is_file else data, **options)


@main.command(short_help=analyses.planning.Plan.question)
@click.option("--rate", metavar="P", required=True, help="The rate today, such as 0.05 or 5%.")
@click.option("--lift", metavar="L", required=True, help="The relative change to find: 0.1 or 10%.")
@click.option("--chance", metavar="P", help="Of a right decision. [default: 0.95; 0.8 if --sure]")
@click.option("--sure", metavar="P", help="Count a decision only if compare is this sure of it.")
@click.option("--loss", metavar="D", help="Or aim at this expected loss in the rate.")
@answers
def plan(**options: Any) -> analyses.Result:
    """How many trials does an experiment need?

    \b
    plainbayes plan --rate 5% --lift 10%
    plainbayes plan --rate 0.05 --lift 0.1 --sure 0.95 --chance 0.8
    """
    return analyses.plan(**options)


@main.command(short_help=analyses.pooling.Pooled.question)
@click.argument("data", metavar="FILE")
@column("--group", "The name of the group.", required=True)
@column("--successes", "Yes or no, or a number of successes.")
@column("--trials", "The number of trials. Without it, a row is one trial.")
@column("--estimate", "Or each study's estimate, for a meta-analysis.")
@column("--error", "The standard error of that estimate.")
@click.option("--tol", metavar="E", help="The error allowed, in sd. [default: 0.001]")
@reads_a_file
@answers
def pool(**options: Any) -> analyses.Result:
    """What is each small group's rate, or each study's effect, borrowing from the rest?

    \b
    plainbayes pool wards.csv --group ward --successes infected --trials patients
    plainbayes pool studies.csv --group study --estimate effect --error se
    """
    return analyses.pool(**options)


@main.command(short_help=analyses.bidding.Bid.question)
@click.argument("data", metavar="FILE")
@click.option("--guess", metavar="G", required=True, help="Your guess of the price.")
@column("--price", "Past prices in your seat.", required=True)
@column("--bid", "Past bids in your seat.", required=True)
@column("--rival-price", "Past prices in the rival's seat. [default: as in yours]")
@column("--rival-bid", "Past bids in the rival's seat. [default: as in yours]")
@click.option("--bonus-within", metavar="D", help="A win this near pays twice. [default: 250]")
@reads_a_file
@answers
def bid(**options: Any) -> analyses.Result:
    """What should I bid, given past rounds, one a row?

    The closer of two bids wins its prize, unless it is over the price.

    \b
    plainbayes bid rounds.csv --guess 20000 --price price1 --bid bid1
    """
    return analyses.bid(**options)
