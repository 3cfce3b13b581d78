"""The problems of `regression_models.py` that a formula can state, each as one call of `regress`.

`CALLS[name]` has the formula, the family, the priors of the reference, and the row of the summary
for each reference quantity whose name is not `b_` and then its row.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import plainbayes as pb


class Call(NamedTuple):
    formula: str
    family: str
    priors: dict
    rows: Mapping = MappingProxyType({})


USUAL = {"intercept": pb.Normal(0, 5), "slopes": pb.Normal(0, 2.5)}
CALLS = {
    "sleepstudy": Call(
        "Reaction ~ Days + (1 + Days | Subject)",
        "normal",
        {
            "intercept": pb.Normal(250, 100),
            "Days": pb.Normal(0, 50),
            "sd(Subject)": pb.HalfNormal(50),
            "sd(Days | Subject)": pb.HalfNormal(20),
            "corr(Subject)": pb.LKJ(2, eta=2),
            "sigma": pb.HalfNormal(50),
        },
        {
            "b_days": "Days",
            "sd_intercept": "sd(Subject)",
            "sd_days": "sd(Days | Subject)",
            "rho": "corr(Subject)",
            "u0": "Subject",
            "u1": "Days | Subject",
        },
    ),
    "penicillin": Call(
        "diameter ~ (1 | plate) + (1 | sample)",
        "normal",
        {
            "intercept": pb.Normal(20, 10),
            "sd(plate)": pb.HalfNormal(2),
            "sd(sample)": pb.HalfNormal(5),
            "sigma": pb.HalfNormal(2),
        },
    ),
    "cbpp": Call(
        "p(incidence, size) ~ C(period) + (1 | herd)",
        "binomial",
        USUAL | {"sds": pb.HalfNormal(1)},
        {f"b_period{k}": f"period[{k}]" for k in (2, 3, 4)},
    ),
    "epil": Call(
        "y ~ lbase * trt + lage + V4 + (1 | subject) + (1 | obs)",
        "poisson",
        USUAL | {"sds": pb.HalfNormal(1)},
        {"b_trt": "trt[progabide]", "b_lbase_trt": "lbase:trt[progabide]"},
    ),
    "toenail": Call(
        "y ~ treatment * time + (1 | patient)",
        "bernoulli",
        USUAL | {"sds": pb.HalfNormal(5)},
        {"b_trt": "treatment[terbinafine]", "b_trt_time": "treatment[terbinafine]:time"},
    ),
    "salamander": Call(
        "Mate ~ TypeF * TypeM + (1 | Female) + (1 | Male)",
        "bernoulli",
        USUAL | {"sds": pb.HalfNormal(2)},
        {
            "b_femaleW": "TypeF[W]",
            "b_maleW": "TypeM[W]",
            "b_bothW": "TypeF[W]:TypeM[W]",
            "sd_female": "sd(Female)",
            "sd_male": "sd(Male)",
            "u_female": "Female",
            "u_male": "Male",
        },
    ),
    "owls": Call(
        "SiblingNegotiation ~ FoodTreatment * SexParent + I(ArrivalTime - 25)"
        " + offset(log(BroodSize)) + (1 | Nest)",
        "negbinomial",
        USUAL | {"sds": pb.HalfNormal(1), "shape": pb.Exponential(rate=0.2)},
        {
            "b_satiated": "FoodTreatment[Satiated]",
            "b_male": "SexParent[Male]",
            "b_satiated_male": "FoodTreatment[Satiated]:SexParent[Male]",
            "b_arrival": "I(ArrivalTime - 25)",
            "sd_nest": "sd(Nest)",
            "phi": "shape",
            "u_nest": "Nest",
        },
    ),
    "sonar": Call(
        "mine ~ .", "bernoulli", {"intercept": pb.Normal(0, 2.5), "slopes": pb.Normal(0, 1)}
    ),
    "wine": Call(
        "rating ~ temp + contact + (1 | judge)",
        "ordinal",
        {"cuts": pb.Normal(0, 5), "slopes": pb.Normal(0, 2.5), "sds": pb.HalfNormal(2)},
        {"b_warm": "temp[warm]", "b_contact": "contact[yes]"}
        | {f"cut{k}": f"cut[{k}]" for k in range(1, 5)},
    ),
    "fair": Call(
        "affair ~ rate_marriage + age + yrs_married + children + religious + educ"
        " + occupation + occupation_husb",
        "bernoulli",
        USUAL | {"slopes": pb.Normal(0, 5)},
    ),
    "quine": Call(
        "Days ~ Eth + Sex + Age + Lrn",
        "negbinomial",
        USUAL | {"shape": pb.Exponential(rate=0.2)},
        {
            f"b_{x[:3]}{x[3:]}": f"{x[:3]}[{x[3:]}]"
            for x in ("EthN", "SexM", "AgeF1", "AgeF2", "AgeF3", "LrnSL")
        },
    ),
    "rossi": Call(
        "censored(week, arrest) ~ fin + age + race + wexp + mar + paro + prio",
        "weibull",
        USUAL | {"shape": pb.LogNormal(0, 1)},
    ),
    "salamanders_zip": Call(
        "count ~ mined + (1 | site)",
        "zeroinflated",
        USUAL | {"sds": pb.HalfNormal(1), "p_zero": pb.Uniform(0, 1)},
        {"b_minedyes": "mined[yes]"},
    ),
    "contraception": Call(
        "use ~ urban + age + livch + (1 + urban | district)",
        "bernoulli",
        USUAL | {"sds": pb.HalfNormal(1), "corr(district)": pb.LKJ(2, eta=2)},
        {
            "b_urbanY": "urban[Y]",
            "sd_district_urbanY": "sd(urban[Y] | district)",
            "rho": "corr(district)",
            "u0": "district",
            "u1": "urban[Y] | district",
        }
        | {f"b_livch{k}": f"livch[{k}]" for k in ("1", "2", "3+")},
    ),
}


def row_of(name, label):
    """What the summary, or the table of groups, calls a reference quantity."""
    stem, bracket, index = label.partition("[")
    usual = (
        f"sd({stem[3:]})" if stem.startswith("sd_") else stem.removeprefix("b_").removeprefix("u_")
    )
    return CALLS[name].rows.get(stem, usual) + bracket + index
