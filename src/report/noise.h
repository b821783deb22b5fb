/* Whether sampling alone could explain a difference. See docs/reference/reports.md. */
#pragma once

#include <stdint.h>

/* How often a comparison of two equal runs may call some row changed. */
#define PT_FALSE_ALARM_RATE 0.01

/* An amount that was estimated as @samples times @weight. */
struct pt_sampled_amount {
    double samples;
    double weight;
};

/* The chance of a difference at least this large between two estimates of one amount. */
double pt_noise_chance(struct pt_sampled_amount a, struct pt_sampled_amount b);
