#include "agents/jit/reader.h"

#include <unistd.h>

#include "agents/jit/tail.h"
#include "src/base/clock.h"

uint64_t pt_jit_readable_size(struct pt_jit_sink *sink, const struct stat *status)
{
    if ((uint64_t)status->st_size <= PT_JIT_MAX_FILE_SIZE)
        return status->st_size;
    pt_jit_warn(sink, NULL, "is past the limit of 2 GiB: no more of it is read");
    return 0;
}

uint64_t pt_jit_end_of_inheritance(const struct pt_jit_target *target, uint64_t writer,
                                   struct pt_jit_sink *sink)
{
    for (uint32_t i = 0; i < target->lineage->count; i++) {
        if (target->lineage->forks[i].own_pid == writer)
            return target->lineage->forks[i].time;
    }

    uint64_t forked = pt_jit_target_forked_from(target, writer);
    uint64_t latest = forked ?: target->born;

    sink->unsure_from = forked ?: PT_JIT_LONG_AGO;
    return latest ? latest + PT_SECOND / sysconf(_SC_CLK_TCK) : PT_TIME_END;
}
