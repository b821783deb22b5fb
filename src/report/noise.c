#include "src/report/noise.h"

#include <math.h>

static double deviance(double seen, double expected)
{
    return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

/* The likelihood-ratio test of two Poisson counts. Were the amounts equal, the samples would fall
 * to the two sides in inverse proportion to their weights. */
double pt_noise_chance(struct pt_sampled_amount a, struct pt_sampled_amount b)
{
    if (!(a.weight > 0 && b.weight > 0))
        return 1;

    double both = (a.samples + b.samples) / (a.weight + b.weight);
    double statistic = deviance(a.samples, both * b.weight) + deviance(b.samples, both * a.weight);

    return erfc(sqrt(fmax(statistic, 0) / 2));
}
