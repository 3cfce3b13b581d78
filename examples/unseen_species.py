"""We have seen lions, tigers and bears. How many species are there, and how common is each?"""

import numpy as np
from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
axes = panels(2, 3)

m = pb.Model()
m.n = pb.DiscreteUniform(3, 30)
m.counts = sample = pb.SpeciesCounts(m.n)

for counts in ([3, 2, 1], [30, 20, 10]):
    post = m.given(counts=counts)
    print(f"Seen {counts}: {post['n'].mean():.2f} species, on average")
    post["n"].plot(next(axes), xlabel="species, n").set_title(f"Seen {counts}")

    ax = next(axes)
    for i, animal in enumerate(["lions", "tigers", "bears"]):
        share = post.predict(sample.share(counts, i))
        lower, upper = share.interval(0.9)
        print(f"  {animal}: a share of {share.mean():.3f} (90%: {lower:.3f} to {upper:.3f})")
        share.plot(ax, label=animal, xlabel="share of all animals")

    more = np.arange(101)
    new = [post[sample.new_species(counts, t)].mean() for t in more]
    print(f"  new species in 1, 10, 100 more animals: {new[1]:.3f}, {new[10]:.3f}, {new[100]:.3f}")
    ax = next(axes)
    ax.plot(more, new)
    ax.set(xlabel="further animals", ylabel="new species to expect")
    ax.spines[["top", "right"]].set_visible(False)

print(m.given(counts=[3, 2, 1]).explain(sample.share([3, 2, 1], 0)))
present("unseen_species", folder)
