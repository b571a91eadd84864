"""The matrices of Winograd's minimal filtering, by the Toom-Cook construction.

A product of two polynomials follows from its values at n points. Transposed, that algorithm gives m
outputs of an r-tap filter from n = m + r - 1 multiplications (Lavin and Gray, 2016):

    y[i] = sum over the points p of   p^i * w(p) / Q(p) * (Q . x)

Here w(p) is the polynomial of the weights, and Q is the polynomial whose roots are the other finite
points. Its coefficients multiply the inputs. Infinity takes the last weight, and adds only to the
last output.

Points come in pairs ±a, whose Q differ only in the signs of their odd terms. So a pair shares
nearly all of its arithmetic.
"""

from libc.math cimport sqrt

# For each number of points, the a of each pair. A search among short binary fractions, which keep
# the coefficients exact, gave these for little growth of errors.
PAIRS = {
    1: (), 3: (1,), 4: (1,), 5: (0.75, 2), 6: (0.625, 1.5), 7: (0.625, 1.125, 2.5), 8: (0.5, 1, 2),
}

cdef ToomCook table[MAX_POINTS + 1][MAX_POINTS]  # by points and taps


cdef const ToomCook* toom_cook(int outputs, int taps) noexcept nogil:
    """Both must be 1, or both at least 2."""
    return &table[outputs + taps - 1][taps]


cdef void polynomial(double* coefficients, const double* roots, int count, int without) noexcept:
    """Multiply out (x - root) for all roots but one. The lowest coefficient comes first."""
    cdef int degree = 0, root, i
    coefficients[0] = 1
    for root in range(count):
        if root != without:
            degree += 1
            coefficients[degree] = 0
            for i in range(degree, -1, -1):
                coefficients[i] = (coefficients[i - 1] if i else 0) - roots[root] * coefficients[i]


cdef double power(double base, int exponent) noexcept:
    return base * power(base, exponent - 1) if exponent else 1


cdef void derive(ToomCook* filtering, int points, int taps, tuple pairs):
    cdef double finite[MAX_POINTS]
    cdef double squares[MAX_PAIRS]
    cdef double* factors = filtering.doubles
    cdef int count = len(pairs), pair, i
    filtering.points, filtering.taps, filtering.pairs = points, taps, count
    filtering.outputs, finite[0] = points - taps + 1, 0
    for pair in range(count):
        finite[2 * pair + 1], finite[2 * pair + 2] = pairs[pair], -pairs[pair]
        squares[pair] = power(pairs[pair], 2)
        for i in range(MAX_POINTS):
            factors[POWERS + pair * MAX_POINTS + i] = power(pairs[pair], i)
    polynomial(factors + PRODUCT, squares, count, -1)
    for pair in range(count):
        polynomial(factors + QUOTIENTS + pair * (MAX_PAIRS + 1), squares, count, pair)
    derive_evaluation(filtering, finite)
    for i in range(FACTORS):
        filtering.floats[i] = <float>factors[i]


cdef void derive_evaluation(ToomCook* filtering, const double* finite) noexcept:
    """Fill the matrix for the weights, and sum the variance that each point adds to each output."""
    cdef double q[MAX_POINTS + 1]
    cdef double variances[MAX_POINTS]
    cdef double* row
    cdef double at_point, variance
    cdef int count = 2 * filtering.pairs + 1, last = filtering.outputs - 1, point, i
    for i in range(MAX_POINTS):
        variances[i] = 0
    for point in range(filtering.points):
        row = filtering.doubles + EVALUATION + point * MAX_POINTS
        polynomial(q, finite, count, point)
        if point == count:
            row[filtering.taps - 1] = 1
            variances[last] += sum_of_squares(q, count + 1)
            break
        at_point = 0
        for i in range(count):
            at_point += q[i] * power(finite[point], i)
        for i in range(filtering.taps):
            row[i] = power(finite[point], i) / at_point
        variance = sum_of_squares(row, filtering.taps) * sum_of_squares(q, count)
        for i in range(filtering.outputs):
            variances[i] += variance * power(finite[point], 2 * i)
    for i in range(filtering.outputs):
        filtering.growth = max(filtering.growth, sqrt(variances[i] / filtering.taps))


cdef double sum_of_squares(const double* values, int count) noexcept:
    cdef double total = 0
    cdef int i
    for i in range(count):
        total += values[i] * values[i]
    return total


cdef void derive_all():
    cdef int points, taps
    for points, pairs in PAIRS.items():
        for taps in range(min(points, 2), max(points, 2)):
            derive(&table[points][taps], points, taps, pairs)


derive_all()
