/* Profiles with known answers, and reports of them. All of it belongs to the current test. */
#pragma once

#include "src/profile/samples.h"
#include "src/report/report.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define START (100 * PT_SECOND)

enum {
    CPU_CLOCK,
    SAMPLES,
    FAULTS,
    OFF_CPU,
    FAULT_RATE
};
enum {
    MAIN_THREAD,
    WORKER_THREAD
};

/* Has the metrics and threads above, and no samples. */
struct pt_profile *blank_profile(void);

/* Drawn in fixture.c: 1,000 samples with recursion, inlining, overloads and a cut stack. */
struct pt_profile *known_profile(void);

/* The context of frames split by '>', outermost first. A frame is "[module!]name[(parameters)]",
 * in the module "app" unless told, and a '|' joins those inlined into it. */
uint32_t stack(struct pt_profile *profile, const char *frames);

/* Adds @count samples like @sample; or samples of cpu-clock in the main thread, of 1 ms each. */
void add_samples(struct pt_profile *profile, uint32_t count, struct pt_sample sample);
void add_time(struct pt_profile *profile, const char *frames, uint32_t count);

/* Gives the main thread 10 ms in a function of exactly this name. */
void add_named(struct pt_profile *profile, const char *name);

struct pt_report_options options_for(uint32_t metric, const char *function);
const char *report_file(const struct pt_profile *profile, const char *format,
                        struct pt_report_options options);
const char *report_text(const struct pt_profile *profile, const char *format,
                        struct pt_report_options options);

/* The error of a report that must fail before it writes anything. */
const struct pt_error *report_refusal(const struct pt_profile *profile, const char *format,
                                      struct pt_report_options options);

/* With each run of spaces as one, and none at the start of a line. */
const char *squeezed(const char *lines);
