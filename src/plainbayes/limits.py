"""The sizes past which plainbayes refuses, before it allocates anything large."""

# Numbers in one sample.
MAX_DRAWS = 200_000_000

# Values in one table, and pairs of values that arithmetic on two tables goes through.
MAX_TABLE_VALUES = 20_000_000

# Members of one group of unknowns.
MAX_MEMBERS = 20_000_000

# Groups whose totals come back from one file or dataframe.
MAX_GROUPS_READ = 2_000_000

# Rows that come back whole from one.
MAX_ROWS_READ = 1_000_000
# Rows times coefficients in a regression from a formula.
MAX_DESIGN_CELLS = 50_000_000

# Operations, one inside another, in an expression.
MAX_DEPTH = 10_000
# Continuous unknowns that are still coupled after the exact steps.
MAX_COUPLED = 24
# Unknowns that a latent Gaussian model's coefficients and effects depend on, such as spreads.
MAX_HYPERPARAMETERS = 5
# Peaks in several dimensions, as where a mixture's components can swap.
MAX_PEAKS = 150
# Cells in one table over discrete unknowns.
MAX_JOINT_CELLS = 30_000_000
# Those cells, times the nodes of a plate that depends on them.
MAX_PLATE_NODES = 100_000_000
# Coefficients in a linear-Gaussian block, apart from chains and one set of nested group effects.
MAX_COEFFICIENTS = 2_000
# Those coefficients, times the rows of data and priors.
MAX_BLOCK_CELLS = 300_000_000
# Others that a member is tied to as it is integrated out, about three times a chain's lag. Past
# this, its whole vector counts among those coefficients.
MAX_NEIGHBOURS = 40

# Past rounds that `bid` takes: each is a jump in the gain and a kernel in the prior.
MAX_ROUNDS = 5_000

# Differences from a baseline that `compare` works out: each is a numerical distribution.
MAX_DIFFERENCES = 100

# Covariates in `compare`: the sums that come back grow as the square of their number.
MAX_COVARIATES = 12
# Trials in each arm that `plan` sums over.
MAX_PLANNED_TRIALS = 1_000_000_000

# About how long the refits for leave-one-out may take, in seconds' worth of counted work.
MAX_REFIT_SECONDS = 600
# Rows times draws past which `to_arviz` leaves out an outcome's log likelihood and predictions.
MAX_POINTWISE_DRAWS = 40_000_000

# Options in `prob_best` and `expected_loss`.
MAX_OPTIONS = 5_000
# Actions in a list that is given to decide.
MAX_ACTIONS = 100_000
# Members of a group with no closed form whose quantiles are found all at once.
MAX_GROUP_DENSITIES = 20_000

# Arms in one segment of `compare`: the work grows as the square of their number.
MAX_ARMS = 200
# The error, in standard deviations, past which a posterior is refused unless a `tol` is set.
WORST_ERROR = 5e-2
# Coupled continuous unknowns in a joint mode.
MAX_IN_JOINT_MODE = 60
