#include "counters/perf/trial_open.h"

#include <errno.h>
#include <unistd.h>

#include "counters/events/attr.h"
#include "counters/perf/open_errors.h"
#include "src/os/cpus.h"
#include "src/os/system.h"

/* Level 3 confines an event to one counter on recent Intel CPUs, so it is had only by name. */
#define HIGHEST_PRECISION 2

static int first_cpu(const struct pt_encoding *encoding)
{
    g_autoptr(GArray) online = encoding->cpus ? NULL : pt_cpus_online();
    const GArray *cpus = encoding->cpus ? encoding->cpus : online;

    return cpus->len ? (int)g_array_index(cpus, uint32_t, 0) : 0;
}

/* Opens the members as @cpu's kind of core encodes them, then @extra unless it is NULL. Returns 0
 * or the errno. */
static int try_group(const struct pt_trial_group *group, int cpu,
                     const struct perf_event_attr *extra)
{
    int fds[PT_MAX_GROUP + 1];
    size_t open = 0;
    int refusal = 0;

    if (!pt_encoding_on_cpu(group->members[0]->counter, cpu))
        return 0; /* nothing is opened where the leader is not */
    for (size_t i = 0; i < group->size + !!extra && !refusal; i++) {
        const struct pt_active_counter *member = i < group->size ? group->members[i] : NULL;
        const struct pt_encoding *used = member ? pt_encoding_on_cpu(member->counter, cpu) : NULL;

        if (member ? !used : !extra)
            continue;

        struct perf_event_attr attr = member ? pt_event_attr(group->request, member, used) : *extra;
        /* Arm's driver leaves a disabled leader out of its check, unless an exec will enable it. */
        attr.enable_on_exec = !open;
        fds[open] = pt_perf_event_open(&attr, group->tid, cpu, open ? fds[0] : -1);
        if (fds[open] < 0)
            refusal = errno;
        else
            open++;
    }
    while (open)
        close(fds[--open]);
    return refusal;
}

/* Apple's PMU demands exclude_guest. IBS refuses it, and exclude_hv too, and libpfm4 sets both. */
static int settle_guests(const struct pt_trial_group *group, const struct pt_counter *counter,
                         struct pt_encoding *encoding)
{
    struct perf_event_attr *attr = &encoding->attr, wanted = *attr;
    int refusal = try_group(group, first_cpu(encoding), NULL);

    if ((refusal != EOPNOTSUPP && refusal != EINVAL) || counter->guests_named ||
        !pt_attr_is_hardware(attr))
        return refusal;
    attr->exclude_guest = !attr->exclude_guest;
    attr->exclude_hv &= attr->exclude_guest || attr->exclude_kernel || counter->levels_named;
    int second = try_group(group, first_cpu(encoding), NULL);
    if (second)
        *attr = wanted;
    return second == EOPNOTSUPP ? refusal : second;
}

static bool may_lack_levels(const struct pt_active_counter *active,
                            const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;

    if (attr->type == PERF_TYPE_BREAKPOINT)
        return (int64_t)attr->bp_addr < 0;
    return attr->type >= PERF_TYPE_MAX && !encoding->cpus && !active->counter->tracks_time;
}

static int settle_levels(const struct pt_trial_group *group, const struct pt_active_counter *active,
                         struct pt_encoding *encoding)
{
    struct perf_event_attr *attr = &encoding->attr;
    int refusal = settle_guests(group, active->counter, encoding);

    if ((refusal != EACCES && refusal != EPERM) || active->counter->levels_named ||
        pt_attr_happens_only_in_kernel(attr) || attr->type == PERF_TYPE_TRACEPOINT)
        return refusal;

    struct perf_event_attr wanted = *attr;
    attr->exclude_kernel = 1;
    attr->exclude_hv = 1;

    /* A breakpoint in the kernel, or a PMU that knows no levels, does need the privilege. */
    int second = settle_guests(group, active->counter, encoding);
    if (second != EINVAL || !may_lack_levels(active, encoding))
        return second;
    *attr = wanted;
    return refusal;
}

static struct pt_error *explain(const struct pt_trial_group *group,
                                const struct pt_active_counter *active,
                                const struct pt_encoding *encoding, int refusal)
{
    struct perf_event_attr attr = pt_event_attr(group->request, active, encoding);
    const char *name = active->counter->name;

    if (group->size > 1 && refusal == EINVAL &&
        !pt_perf_event_try(&attr, group->tid, first_cpu(encoding)))
        return pt_error_advise(pt_error_create("%s does not fit into the group that %s leads", name,
                                               active->leader->counter->name),
                               "give it a group of its own: -e '{...},%s'", name);
    return pt_explain_refusal(refusal, &attr, name, group->tid);
}

static struct pt_error *settle_encodings(const struct pt_trial_group *group,
                                         const struct pt_active_counter *active)
{
    GArray *encodings = active->counter->encodings;

    for (guint i = 0; i < encodings->len; i++) {
        struct pt_encoding *encoding = &g_array_index(encodings, struct pt_encoding, i);

        if (pt_attr_happens_only_in_kernel(&encoding->attr) && encoding->attr.exclude_kernel)
            return pt_error_advise(pt_error_create("%s would always count 0: it happens only in "
                                                   "the kernel",
                                                   active->counter->name),
                                   "leave out :u, and " PT_REMEDY_KERNEL);
        int refusal = settle_levels(group, active, encoding);
        if (refusal)
            return explain(group, active, encoding, refusal);
    }
    return NULL;
}

struct pt_error *pt_trial_add(struct pt_trial_group *group, struct pt_active_counter *active)
{
    if (group->size == PT_MAX_GROUP)
        return pt_error_advise(pt_error_create("a group has at most %d events", PT_MAX_GROUP),
                               "split it: -e '{a,b},{c,d}'");
    group->members[group->size++] = active;

    struct pt_error *error = settle_encodings(group, active);
    group->size -= !!error;
    return error;
}

/* The kernel checks a group against an empty PMU, so the watchdog's event is made a member. */
bool pt_trial_fits_beside_watchdog(const struct pt_trial_group *group)
{
    const GArray *encodings = group->members[group->size - 1]->counter->encodings;

    if (pt_system_setting("nmi_watchdog", 0) != 1)
        return true;
    for (guint i = 0; i < encodings->len; i++) {
        const struct pt_encoding *last = &g_array_index(encodings, struct pt_encoding, i);
        struct perf_event_attr cycles = pt_dummy_event_attr();

        if (!pt_attr_is_hardware(&last->attr))
            continue;
        cycles.type = PERF_TYPE_HARDWARE;
        cycles.config = PERF_COUNT_HW_CPU_CYCLES;
        if (pt_attr_is_generic(&last->attr))
            cycles.config |= last->attr.config & ~(uint64_t)PERF_HW_EVENT_MASK;
        else if (last->cpus)
            cycles.config |= (uint64_t)last->attr.type << PERF_PMU_TYPE_SHIFT;
        cycles.disabled = 0;
        cycles.inherit = group->request->inherit;
        cycles.exclude_guest = last->attr.exclude_guest;
        if (try_group(group, first_cpu(last), &cycles) == EINVAL)
            return false;
    }
    return true;
}

static void raise_encoding(const struct pt_trial_group *group, struct pt_active_counter *active,
                           struct pt_encoding *encoding)
{
    for (unsigned level = HIGHEST_PRECISION; level; level--) {
        encoding->attr.precise_ip = level;
        if (!settle_guests(group, active->counter, encoding)) {
            active->precision_raised = true;
            return;
        }
    }
    encoding->attr.precise_ip = 0;
}

void pt_trial_raise_precision(const struct pt_trial_group *group)
{
    for (size_t i = 0; i < group->size; i++) {
        struct pt_active_counter *member = group->members[i];
        const struct pt_counter *counter = member->counter;

        if (!counter->can_be_precise || counter->precision_named ||
            pt_active_counter_is_read(member))
            continue;
        for (guint k = 0; k < counter->encodings->len; k++)
            raise_encoding(group, member,
                           &g_array_index(counter->encodings, struct pt_encoding, k));
    }
}
