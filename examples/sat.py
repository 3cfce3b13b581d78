"""Two students take the same test. Is the one who scored higher abler, and will they win again?"""

from figures import command_line, panels, present
from matplotlib.colors import LinearSegmentedColormap

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
TESTS = [(10, 8, 6), (50, 40, 30), (100, 80, 60)]
SHADES = LinearSegmentedColormap.from_list("shades", ["white", "tab:blue"])

for (questions, first, second), ax in zip(TESTS, panels(1, 3), strict=True):
    m = pb.Model()
    m.p1, m.p2 = pb.Beta(2, 2), pb.Beta(2, 2)
    m.k1, m.k2 = pb.Binomial(questions, m.p1), pb.Binomial(questions, m.p2)
    m.next1, m.next2 = pb.Binomial(questions, m.p1), pb.Binomial(questions, m.p2)
    post = m.given(k1=first, k2=second)

    abler, wins = post.prob(m.p1 > m.p2), post.prob(m.next1 > m.next2)
    title = f"{first} and {second} right out of {questions}"
    print(f"{title}: the first is abler with chance {abler:.4f}, and wins again with {wins:.4f}")

    post.joint("p1", "p2").plot(ax, key=None, cmap=SHADES)
    ax.plot([0, 1], [0, 1], color="0.4", linewidth=1)
    ax.text(0.97, 0.04, f"first is abler: {abler:.1%}", ha="right")
    ax.text(0.03, 0.93, f"second is abler: {1 - abler:.1%}")
    ax.set(title=title, xlim=(0, 1), ylim=(0, 1))

print(post.explain(m.p1 > m.p2))
print(post.explain(m.next1 > m.next2))
present("sat", folder)
