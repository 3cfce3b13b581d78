"""A counter catches one particle in ten, and shows 15. How many were emitted, and at what rate?"""

from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
left, right = panels(1, 2)

for rate in (100, 250, 400):
    m = pb.Model()
    m.n = pb.Poisson(rate)
    m.k = pb.Binomial(m.n, 0.1)
    emitted = m.given(k=15)["n"]
    print(f"At a known rate of {rate}, n is {emitted}, with mean {emitted.mean():.0f}")
    emitted.plot(left, label=f"r = {rate}", xlabel="particles emitted, n")
left.set_title("At a known rate")

m = pb.Model()
m.r = pb.Uniform(1, 500)
m.n = pb.Poisson(m.r)
m.k = pb.Binomial(m.n, 0.1)
post = m.given(k=15)
print(post)
print(post.explain())

post["r"].plot(right, label="rate, r")
post["n"].plot(right, label="emitted, n", xlabel="particles")
right.set_title("At an unknown rate")
present("geiger_counter", folder)
