"""The `regress` command."""

from __future__ import annotations

import ast
import re
from typing import Any

import click

from plainbayes import analyses, distributions
from plainbayes.cli.options import column, reads_a_file
from plainbayes.cli.output import answers
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import PlainBayesError


@click.command(short_help="How does an outcome depend on other columns?")
@click.argument("data", metavar="FILE")
@click.argument("formula")
@click.option(
    "--family",
    metavar="F",
    help="normal [the default], student, lognormal, gamma, beta, bernoulli, binomial, poisson, "
    "negbinomial, zeroinflated, ordinal or weibull.",
)
@click.option("--prior", metavar="ROW=DIST", multiple=True, help="Such as 'slopes=Normal(0, 1)'.")
@column("--weights", "How many times each row counts.")
@click.option("--predict", metavar="FILE", help="Predict the outcome of each of its rows.")
@click.option("--groups", is_flag=True, help="Show each group's effects.")
@click.option("--check", is_flag=True, help="Ask whether the model fits the data.")
@reads_a_file
@answers
def regress(
    prior: tuple[str, ...], groups: bool, check: bool, predict: str | None = None, **options: Any
) -> analyses.Result:
    """How does an outcome depend on other columns?

    The FORMULA is as in lme4 or Bambi. It can call log, log2, log10, log1p, exp, sqrt, abs, sin,
    cos, I, center, scale, poly, bs, ns, C and offset. A name such as `net pay` goes in backticks,
    and so the formula in single quotes.

    \b
    plainbayes regress homes.csv 'log(price) ~ area + district'
    plainbayes regress wards.csv 'p(infected, patients) ~ beds + (1 | ward)' --family binomial
    plainbayes regress parts.csv 'censored(hours, failed) ~ load' --family weibull
    """
    fit = analyses.regress(priors=dict(map(_named_prior, prior)), **options)
    tables = {"groups": fit.groups()} if groups else {}
    if check:
        tables["check"] = fit.check()
    if predict is not None:
        reading = {x: options[x] for x in ("encoding", "decimal", "skip_missing") if x in options}
        tables["predictions"] = fit.predictions(predict, **reading)
    return fit.with_tables(**tables)


def _named_prior(text: str) -> tuple[str, distributions.Distribution]:
    """A row's name, and a family with plain numbers. Nothing in the text is run."""
    found = re.fullmatch(r"(.+?)\s*[=~]\s*(?:pb\.)?(([A-Z]\w*)\(.*\))\s*", text)
    family: Any = getattr(distributions, found[3], None) if found else None
    try:
        if not (found and (family is distributions.LKJ or issubclass(family or int, Family))):
            raise ValueError
        call: Any = ast.parse(found[2], mode="eval").body
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return found[1], family(*map(ast.literal_eval, call.args), **named)
    except PlainBayesError:
        raise
    except (ValueError, TypeError, SyntaxError, AttributeError):
        raise PlainBayesError(
            f"Cannot read the prior {text!r}. Write it as 'x=Normal(0, 1)' or "
            "'shape=Gamma(2, rate=0.5)', with plain numbers."
        ) from None
