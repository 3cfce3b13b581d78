"""A railway numbers its engines from 1 to N. We see a few of the numbers. How big is N?"""

import math

from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
EXPONENTS = {"uniform": 0, "power law": 1}
SIGHTINGS = [[60], [60, 30, 90]]


def posterior(seen, prior, cap):
    m = pb.Model()
    m.N = pb.PowerLaw(EXPONENTS[prior], upper=cap)
    m.seen = pb.DiscreteUniform(1, m.N)
    return m.given(seen=seen)


for seen in SIGHTINGS:
    for prior in EXPONENTS:
        print(f"Seen {seen}, {prior} prior")
        for cap in (500, 1000, 2000, math.inf):
            try:
                total = posterior(seen, prior, cap)["N"]
                print(f"  cap {cap}: mean {total.mean():.1f}, 90% interval {total.interval(0.9)}")
            except pb.ImproperError as error:
                print(f"  cap {cap}: {error}")

print(posterior([60, 30, 90], "power law", 1000).explain())

for seen, ax in zip(SIGHTINGS, panels(1, 2), strict=True):
    for prior in EXPONENTS:
        posterior(seen, prior, 1000)["N"].plot(ax, label=f"{prior} prior", xlabel="engines, N")
    ax.set_title(f"Seen {seen}, with a cap of 1000")
present("locomotive", folder)
