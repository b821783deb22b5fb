#include "tests/model/pipelines.h"

const double known_shares[2][PT_TOPDOWN_SHARES] = {
    {0.50, 0.15, 0.25, 0.10, 0.10, 0.40, 0.12, 0.03, 0.15, 0.10, 0.02, 0.08},
    {0.15, 0.08, 0.07, 0.70, 0.05, 0.10, 0.04, 0.04, 0.02, 0.05, 0.56, 0.14},
};

const char *turns_program(void)
{
    return staged(built("tests/model/turns"));
}

/* What each kind of event counts in a cycle, by the vendors' descriptions of them. */
static const char *rates_of(struct pipeline pipeline, const double *share)
{
    bool is_n2 = g_str_equal(pipeline.cpu, "neoverse");
    bool is_v3 = g_str_equal(pipeline.cpu, "neoverse-v3");
    bool is_zen = g_str_has_prefix(pipeline.cpu, "zen");
    double slots = pipeline.width * (1 - pipeline.shared / 2);
    double retiring = share[PT_TOPDOWN_RETIRING], wasted = share[PT_TOPDOWN_BAD_SPECULATION];
    double frontend = share[PT_TOPDOWN_FRONTEND], backend = share[PT_TOPDOWN_BACKEND];
    double memory = share[PT_TOPDOWN_MEMORY] / backend;
    /* Of bad speculation, this is recovery in which nothing is issued. N2 counts it as stalls, a
     * quarter in the front end, and also counts one slot too many there. V3 counts it all there. */
    double recovery = is_zen ? 0 : wasted / 2;
    double frontend_stalls =
        slots * frontend + (is_n2 ? slots * recovery / 4 + 1 : is_v3 * slots * recovery);
    double backend_stalls = slots * backend + (is_n2 ? slots * recovery * 3 / 4 : 0);
    const struct {
        const char *meaning;
        double rate;
    } rates[] = {
        {"all-slots", slots},
        {"retiring-slots", slots * retiring},
        {"bad-speculation-slots", slots * wasted},
        {"frontend-bound-slots", frontend_stalls},
        {"backend-bound-slots", backend_stalls},
        {"stall-slots", frontend_stalls + backend_stalls},
        {"issued-slots", slots * (retiring + wasted - recovery)},
        {"recovery-cycles", wasted / 2},
        {"speculative-branch-miss", wasted / 8},
        {"bus-cycles-without-sibling", 1 - pipeline.shared},
        {"heavy-operation-slots", slots * share[PT_TOPDOWN_HEAVY_OPERATIONS]},
        {"bad-prediction-slots", slots * share[PT_TOPDOWN_MISPREDICTS]},
        {"branch-miss", share[PT_TOPDOWN_MISPREDICTS] / 10},
        {"machine-clear", share[PT_TOPDOWN_MACHINE_CLEARS] / 10},
        {"fetch-latency-slots", slots * share[PT_TOPDOWN_FETCH_LATENCY]},
        {"fetch-latency-cycles", slots * share[PT_TOPDOWN_FETCH_LATENCY] / pipeline.width},
        {"memory-bound-slots", slots * share[PT_TOPDOWN_MEMORY]},
        {"incomplete-operation-cycles", backend},
        {"incomplete-load-cycles", backend * memory},
        /* Intel's cycles of back-end stalls, weighted as it prescribes, add up to the same. */
        {"load-stall-cycles", backend * 0.8 * memory},
        {"store-stall-cycles", backend * 0.2 * memory},
        {"stall-cycles", backend * (0.9 - 0.2 * memory - 0.3 * retiring)},
        {"one-port-cycles", backend * 0.1},
        {"two-port-cycles", backend * 0.3},
    };
    const char *list = "";

    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++)
        list = text("%s%s%s=%f", list, i ? "," : "", rates[i].meaning, rates[i].rate);
    return list;
}

const char *pipeline_rates(struct pipeline pipeline, int function)
{
    return text("PMU_MODEL_RATES=%s", rates_of(pipeline, known_shares[function]));
}

const char *const *pipeline_settings(struct pipeline pipeline)
{
    const char *settings[] = {
        pipeline_rates(pipeline, 0),
        text("PMU_MODEL_CODE=%s", child_stdout(child_run(ARGV(turns_program()), NULL))),
        text("PMU_MODEL_CODE_RATES=%s", rates_of(pipeline, known_shares[1])),
        text("PMU_MODEL_SMT=%d", pipeline.shared > 0),
        pipeline.more,
        NULL,
    };

    return check_defer(g_free, g_memdup2(settings, sizeof settings));
}
