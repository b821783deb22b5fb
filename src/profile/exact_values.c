#include "src/profile/exact_values.h"

#include <math.h>

#include "src/profile/internal.h"

void pt_exact_values_derive(const struct pt_profile *profile, double *values)
{
    struct pt_cell cells[PT_MAX_METRICS] = {0};
    uint64_t unknown = 0;

    /* A formula names only earlier metrics. */
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        const struct pt_formula *formula = profile->formulas[id];

        if (formula)
            values[id] =
                pt_formula_operands(formula) & unknown ? NAN : pt_formula_evaluate(formula, cells);
        else if (values[id] >= 0 && values[id] < 0x1p64)
            cells[id] = (struct pt_cell){(uint64_t)values[id], PT_FORMULA_MIN_SAMPLES};
        else
            unknown |= UINT64_C(1) << id;
    }
}
