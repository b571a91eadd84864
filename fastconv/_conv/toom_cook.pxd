cdef enum:
    MAX_POINTS = 8
    MAX_PAIRS = 3

    # Where each factor lies in a list. For the pairs of points ±a, and y = x^2:
    PRODUCT = 0  # the coefficients of the product of all (y - a^2), lowest first
    QUOTIENTS = PRODUCT + MAX_PAIRS + 1  # [pair][coefficient]: the same without that pair
    POWERS = QUOTIENTS + MAX_PAIRS * (MAX_PAIRS + 1)  # [pair][exponent] of a
    EVALUATION = POWERS + MAX_PAIRS * MAX_POINTS  # [point][tap]: the matrix for the weights
    FACTORS = EVALUATION + MAX_POINTS * MAX_POINTS

# F(outputs, taps) along one axis. Its points are 0, then +a and -a of each pair, and then infinity
# if their number is even. F(1, 1) leaves the axis as it is.
ctypedef struct ToomCook:
    int points, taps, outputs, pairs
    double growth  # of rounding errors, over those of a plain sum, in the worst output
    double doubles[FACTORS]
    float floats[FACTORS]

cdef const ToomCook* toom_cook(int outputs, int taps) noexcept nogil
