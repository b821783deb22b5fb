/* Chooses between the kernel engine and the signal engine, and sets the latter up. */
#pragma once

#include "cli/options.h"
#include "counters/live/relay.h"

/* The signal engine before the launch. All zero, the kernel engine is used. */
struct pt_signal_setup {
    struct pt_relay *relay;
    struct pt_feed *feed;
    char **environment; /* for the command */
};

typedef struct pt_signal_setup pt_signal_setup;

struct pt_error *pt_engine_check_usage(const struct pt_options *options);

/* Whether pt_engine_choose() will try the signal engine. Agents must know before they start. */
bool pt_engine_is_signal(const struct pt_options *options);

/* Fills @setup in, and takes *plan, if the signal engine is asked for or is all that works. */
struct pt_error *pt_engine_choose(const struct pt_options *options, char *const *environment,
                                  struct pt_plan **plan, struct pt_signal_setup *setup);

/* The source, for the command that @sampling names. It empties @setup but for the environment. */
struct pt_source *pt_signal_setup_start(struct pt_signal_setup *setup,
                                        const struct pt_sampler_options *sampling);

void pt_signal_setup_deinit(struct pt_signal_setup *setup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_signal_setup, pt_signal_setup_deinit)

/* Why the signal engine cannot work on this machine; NULL if it can. */
struct pt_error *pt_engine_probe_signal(void);
