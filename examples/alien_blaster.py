"""A weapon hit the same number of targets in two tests of two shots. Is that good news?"""

from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
flat_ax, tests_ax, stockpile_ax, design_ax = panels(2, 2)

for prior, ax in [(pb.Beta(1, 1), flat_ax), (pb.Beta(5, 10), tests_ax)]:
    m = pb.Model()
    m.x = prior
    m.first, m.second = pb.Binomial(2, m.x), pb.Binomial(2, m.x)
    post = m.given(m.first == m.second)
    print(f"From {prior}, the mean goes from {prior.mean():.4f} to {post['x'].mean():.4f}")
    post.plot("x", ax=ax, xlabel="chance of a hit").set_title(f"Equal scores, from {prior}")
print(post.explain("x"))

stockpile = pb.Model()
stockpile.x = pb.Pmf({0.3: 3, 0.4: 7})
stockpile.hits = pb.Binomial(10, stockpile.x)
hits = stockpile.given()["hits"]
simulated = pb.Pmf(stockpile.given().sample(1000, rng=0)["hits"])
print(f"From the stockpile, P(3 hits) = {hits.pmf(3):.4f}; 1,000 draws give {simulated[3]:.3f}")
print(stockpile.given().explain())
hits.plot(stockpile_ax, label="exact", interval=None, xlabel="hits in ten shots")
stockpile_ax.plot(simulated.values, simulated.probs, "o", color="black", label="simulated")
stockpile_ax.set_title("A weapon from the stockpile")
stockpile_ax.legend(frameon=False)

design = pb.Model()
design.x = pb.Beta(2, 3)
design.hits = pb.Binomial(10, design.x)
print(design.given().explain("hits"))
design.given().plot("hits", ax=design_ax, interval=None, xlabel="hits in ten shots")
design_ax.set_title("A random design, from Beta(2, 3)")
present("alien_blaster", folder)
