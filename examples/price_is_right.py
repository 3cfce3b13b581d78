"""The Price is Right: what is my showcase worth, and what should I bid for it?"""

import numpy as np
from figures import command_line, panels, present

import plainbayes as pb

parser = command_line(__doc__)
parser.add_argument("--episodes", help="a CSV file with the columns price1, bid1, price2 and bid2")
parser.add_argument("--guess", type=float, default=20_000, help="player 1's guess of the price")
options = parser.parse_args()

if options.episodes:
    past = np.genfromtxt(options.episodes, delimiter=",", names=True)
else:
    print("No episodes were given, so these 300 are simulated.")
    rng, past = np.random.default_rng(0), {}
    for player in "12":
        past[f"price{player}"] = rng.lognormal(10.3, 0.22, 300).round()
        past[f"bid{player}"] = past[f"price{player}"] - rng.normal(4000, 6500, 300).round()

m = pb.Model()
m.price = pb.Kde(past["price1"])
m.guess = pb.Normal(m.price, np.std(past["price1"] - past["bid1"]))
post = m.given(guess=options.guess)

rival_miss = pb.Pmf(past["price2"] - past["bid2"])
rival_overbids = rival_miss.prob_lt(0)


def gain(bid, price):
    """An overbid wins nothing, and a winner who is within 250 takes both showcases."""
    miss = price - bid
    wins = rival_overbids + rival_miss.sf(miss)
    return (miss >= 0) * np.where(miss <= 250, 2, 1) * price * wins


def breaks(bid):
    return bid + np.append([0, 250], rival_miss.values[rival_miss.values > 0])


choice = pb.decide(post["price"], pb.Between(0, 75_000), gain, breaks)
print(post)
print(f"The rival overbids with chance {rival_overbids:.3f}.")
print(f"Bid {choice.best:,.0f}, for an expected gain of {choice.gain:,.0f}.")
print(post.explain() + choice.explain())

left, right = panels(1, 2)
post.plot("price", ax=left).set_title(f"The price, after a guess of {options.guess:,.0f}")
choice.plot(right).set(xlabel="bid", title="What each bid is worth")
present("price_is_right", options.folder)
