#include "mark.h"

namespace grid
{
APART void solve(int)
{
    MARK("solve");
#pragma omp parallel num_threads(1)
    {
        MARK("solve-region");
#pragma omp task
        MARK("solve-task");
#pragma omp parallel num_threads(1)
        MARK("solve-nested");
    }
    MARK("solve-end");
}

APART void solve(double)
{
    MARK("overload");
#pragma omp parallel for num_threads(1)
    for (int i = 0; i < 1; i++)
        MARK("overload-region");
    MARK("overload-end");
}
} // namespace grid

static INLINED void smooth()
{
    MARK("smooth");
#pragma omp parallel num_threads(1)
    MARK("smooth-region");
}

int main(int count, char **)
{
    grid::solve(count);
    grid::solve(0.5);
    for (int i = 0; i < count; i++)
        smooth();
    return await_end();
}
