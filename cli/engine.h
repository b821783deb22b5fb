/* Chooses between the kernel engine and the signal engine, and sets the latter up. */
#pragma once

#include "cli/options.h"
#include "counters/signal/source.h"

#define PT_SIGNAL_ENGINE_RISK                                                                      \
    "The signal engine works without perf events, but loads a library into the command and sends " \
    "it signals, which can interrupt its system calls or crash it"

/* The signal engine before the launch. All zero, the kernel engine is used. */
struct pt_signal_setup {
    struct pt_relay *relay;
    struct pt_feed *feed;
    char **environment; /* for the command */
};

typedef struct pt_signal_setup pt_signal_setup;

struct pt_error *pt_engine_check_usage(const struct pt_options *options);

/* The events that -e names, or the default ones. */
struct pt_error *pt_options_plan(const struct pt_options *options, struct pt_plan **plan);

/* Whether the user asked for the signal engine. It is never used otherwise. */
bool pt_engine_is_signal(const struct pt_options *options);

/* Why perf events cannot sample a launch for which the user has named no engine; else NULL. */
struct pt_error *pt_engine_refusal(const struct pt_options *options);

/* After such a @refusal: why the signal engine would not do either, or NULL. */
struct pt_error *pt_engine_find_obstacle(const struct pt_options *options,
                                         const struct pt_error *refusal);

/* An error whose remedy is the user's own command line, with the signal engine. */
struct pt_error *pt_engine_suggest_signal(const struct pt_options *options);

/* Fills @setup in, and takes *plan, if the signal engine is asked for. */
struct pt_error *pt_engine_choose(const struct pt_options *options, char *const *environment,
                                  struct pt_plan **plan, struct pt_signal_setup *setup);

/* The source, for the command that @sampling names. It empties @setup but for the environment. */
struct pt_source *pt_signal_setup_start(struct pt_signal_setup *setup,
                                        const struct pt_sampler_options *sampling);

void pt_signal_setup_deinit(struct pt_signal_setup *setup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_signal_setup, pt_signal_setup_deinit)

/* Why the signal engine cannot work on this machine; NULL if it can. */
struct pt_error *pt_engine_probe_signal(void);
