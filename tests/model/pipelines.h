/* Has the two functions of turns.c use a modelled CPU's slots in known ways. */
#pragma once

#include "src/base/topdown_shares.h"
#include "tests/model/rig.h"

/* By function. The first mostly retires, and the second waits for memory. */
extern const double known_shares[2][PT_TOPDOWN_SHARES];

struct pipeline {
    const char *cpu;
    double width;     /* slots a cycle */
    double shared;    /* the share of the time in which the sibling takes half of them */
    const char *more; /* a further setting, or NULL */
};

const char *turns_program(void);

/* The setting that gives all code the shares of that @function. */
const char *pipeline_rates(struct pipeline pipeline, int function);

/* The model's settings, all but PMU_MODEL. They belong to the current test. */
const char *const *pipeline_settings(struct pipeline pipeline);
