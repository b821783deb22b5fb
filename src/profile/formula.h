/* Derived metrics: + - * /, parentheses, min(a, b) and max(a, b), over numbers and metrics, bare or
 * in double quotes. */
#pragma once

#include "src/profile/query.h"

/* A ratio is blank unless this many samples stand behind its divisor. */
#define PT_FORMULA_MIN_SAMPLES 10

struct pt_formula;

/* Operand i is metric i. */
struct pt_formula_operand {
    const char *name;
    const struct pt_formula *formula; /* if it is derived itself */
};

/* The caller frees *formula with g_free. */
struct pt_error *pt_formula_compile(const char *text, const struct pt_formula_operand *operands,
                                    uint32_t operand_count, struct pt_formula **formula);

/* A bit for each metric that it reads. */
uint64_t pt_formula_operands(const struct pt_formula *formula);

bool pt_formula_is_ratio(const struct pt_formula *formula); /* it divides by a metric */

/* Its steps for a stack machine, such as "m3 m0 / 1 min", where m3 is metric 3. The caller frees
 * the text. */
char *pt_formula_postfix(const struct pt_formula *formula);

/* NAN where too few samples support it. */
double pt_formula_evaluate(const struct pt_formula *formula, const struct pt_cell *cells);

/* The standard deviation of its value, from independent ones of the metrics. */
double pt_formula_deviation(const struct pt_formula *formula, const struct pt_cell *cells,
                            const double *deviations);
