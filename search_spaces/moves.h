// Neighborhood moves (mutation and crossover) for simulated annealing. A resulting point respects
// the space's conditions, but may violate a constraint or equal a visited point.
#pragma once

#include "search_spaces/space.h"

namespace lehr {

/// The move of the `classic` optimizer, from the wavelet-packet paper. It perturbs every parameter:
/// a number changes by 1 to 5 % (a discrete one by at least one step), an ordinal moves to an
/// adjacent value, a choice is resampled, and a list changes one item or its length by one.
Point make_percent_move(const Space& space, const Point& from, Random& random);

/// Mutates one or a few random axes. Each takes a Gaussian step whose standard deviation is `width`
/// times its range, or occasionally jumps to a bound. A choice switches to another value.
Point make_local_move(const Space& space, const Point& from, double width, Random& random);

/// Applies uniform crossover to `from` and `other`, followed by make_local_move().
Point make_crossover_move(const Space& space, const Point& from, const Point& other, double width,
                          Random& random);

}  // namespace lehr
