#include "src/target/throttling.h"

#include "src/base/clock.h"
#include "src/os/cpus.h"
#include "src/os/procfs.h"

#define KEPT_READINGS 64
#define LOOK_UP_INTERVAL (2 * PT_SECOND)
#define SHORTEST_THROTTLING PT_MILLISECOND

struct pt_quota_group {
    char *folder; /* of the tightest quota */
    GArray *quotas;
    uint32_t members;
    bool told;

    uint32_t on_cpu;
    uint64_t stalled; /* time for which no member was on a CPU, up to the next */
    uint64_t counted_until;

    struct {
        uint64_t time;
        uint64_t throttled;
    } readings[KEPT_READINGS];
    uint64_t reading_count;
};

struct pt_throttling {
    struct pt_profile *profile;
    const char *root;
    GHashTable *groups; /* by folder */
    GHashTable *by_pid; /* the latest look-ups: a group's folder, or NULL */
    uint64_t forgotten_at;
};

static void destroy_group(void *data)
{
    struct pt_quota_group *group = data;

    g_array_unref(group->quotas);
    g_free(group->folder);
    g_free(group);
}

struct pt_throttling *pt_throttling_create(struct pt_profile *profile, const char *root)
{
    struct pt_throttling *throttling = g_new(struct pt_throttling, 1);

    *throttling = (struct pt_throttling){
        profile, root, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_group),
        .by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return throttling;
}

void pt_throttling_destroy(struct pt_throttling *throttling)
{
    g_hash_table_unref(throttling->groups);
    g_hash_table_unref(throttling->by_pid);
    g_free(throttling);
}

static void take_reading(struct pt_quota_group *group)
{
    uint64_t slot = group->reading_count++ % KEPT_READINGS;

    group->readings[slot].time = pt_now();
    group->readings[slot].throttled = 0;
    for (guint i = 0; i < group->quotas->len; i++)
        group->readings[slot].throttled +=
            pt_cgroup_throttled_time(g_array_index(group->quotas, struct pt_cpu_quota, i).folder);
}

static const struct pt_cpu_quota *tightest_of(const GArray *quotas)
{
    return &g_array_index(quotas, struct pt_cpu_quota, 0);
}

/* Takes @quotas over. */
static struct pt_quota_group *intern_group(struct pt_throttling *throttling, GArray *quotas)
{
    struct pt_quota_group *group =
        g_hash_table_lookup(throttling->groups, tightest_of(quotas)->folder);

    if (group) {
        g_array_unref(quotas);
        return group;
    }
    group = g_new0(struct pt_quota_group, 1);
    group->folder = g_strdup(tightest_of(quotas)->folder);
    group->quotas = quotas;
    take_reading(group);
    g_hash_table_insert(throttling->groups, group->folder, group);
    return group;
}

/* A process that has gone stays in @present. */
static struct pt_quota_group *find_group(struct pt_throttling *throttling, uint32_t pid,
                                         struct pt_quota_group *present)
{
    void *folder;

    if (g_hash_table_lookup_extended(throttling->by_pid, GUINT_TO_POINTER(pid), NULL, &folder) &&
        (!folder || g_hash_table_contains(throttling->groups, folder)))
        return folder ? g_hash_table_lookup(throttling->groups, folder) : NULL;

    g_autofree char *memberships = pt_procfs_read_all(pid, 0, "cgroup", NULL);
    if (!memberships)
        return present;

    g_autoptr(GArray) quotas = pt_cgroup_quotas(throttling->root, memberships);
    struct pt_quota_group *group =
        quotas->len ? intern_group(throttling, g_steal_pointer(&quotas)) : NULL;
    g_hash_table_insert(throttling->by_pid, GUINT_TO_POINTER(pid),
                        group ? g_strdup(group->folder) : NULL);
    return group;
}

static uint64_t count_stall(struct pt_quota_group *group, uint64_t time)
{
    if (!group->on_cpu && group->counted_until && time > group->counted_until)
        group->stalled += time - group->counted_until;
    group->counted_until = MAX(group->counted_until, time);
    return group->stalled;
}

void pt_throttling_move(struct pt_quota_member *member, bool on_cpu, uint64_t time)
{
    if (member->group) {
        member->stalled = count_stall(member->group, time);
        member->group->on_cpu += on_cpu - member->on_cpu;
    }
    member->on_cpu = on_cpu;
}

static void set_group(struct pt_throttling *throttling, struct pt_quota_member *member,
                      struct pt_quota_group *group, uint64_t time)
{
    bool on_cpu = member->on_cpu;

    if (group == member->group)
        return;
    pt_throttling_move(member, false, time);
    if (member->group && !--member->group->members)
        g_hash_table_remove(throttling->groups, member->group->folder);
    member->group = group;
    member->claimed = 0;
    if (group)
        group->members++;
    pt_throttling_move(member, on_cpu, time);
}

void pt_throttling_join(struct pt_throttling *throttling, struct pt_quota_member *member,
                        uint32_t pid, const struct pt_quota_member *parent, uint64_t time)
{
    if (!throttling->root)
        return;
    member->checked_at = parent ? parent->checked_at : time;
    set_group(throttling, member,
              parent ? parent->group : find_group(throttling, pid, member->group), time);
}

void pt_throttling_rejoin(struct pt_throttling *throttling, struct pt_quota_member *member,
                          uint32_t pid, uint64_t time)
{
    g_hash_table_remove(throttling->by_pid, GUINT_TO_POINTER(pid));
    pt_throttling_join(throttling, member, pid, NULL, time);
}

void pt_throttling_watch(struct pt_throttling *throttling, uint32_t pid)
{
    struct pt_quota_group *group = throttling->root ? find_group(throttling, pid, NULL) : NULL;

    if (group)
        group->members++;
}

void pt_throttling_leave(struct pt_throttling *throttling, struct pt_quota_member *member,
                         uint64_t time)
{
    set_group(throttling, member, NULL, time);
}

/* The rise of the total from the last reading before @begin to the first after @end. */
static uint64_t take_rise(struct pt_quota_member *member, uint64_t begin, uint64_t end,
                          uint64_t most)
{
    struct pt_quota_group *group = member->group;
    uint64_t before = 0, after = 0;

    if (group->readings[(group->reading_count - 1) % KEPT_READINGS].time < end)
        take_reading(group);
    for (uint64_t age = 1; age <= MIN(group->reading_count, KEPT_READINGS); age++) {
        uint64_t slot = (group->reading_count - age) % KEPT_READINGS;

        before = group->readings[slot].throttled;
        if (age == 1 || group->readings[slot].time >= end)
            after = before;
        if (group->readings[slot].time <= begin)
            break;
    }
    before = MAX(before, member->claimed);
    member->claimed = before + MIN(after - MIN(before, after), most);
    return member->claimed - before;
}

static void tell_of_quota(struct pt_throttling *throttling, struct pt_quota_group *group)
{
    g_autofree char *text = g_strdup_printf(
        "a CPU quota (%.3g CPUs) throttles the program: see [CPU quota] in run-queue",
        tightest_of(group->quotas)->cpus);
    g_autofree char *remedy =
        g_strdup_printf("raise the container's CPU limit, or the quota in %s", group->folder);

    group->told = true;
    pt_profile_tell(throttling->profile, &(struct pt_note){PT_NOTE_INFO, text, remedy});
}

uint64_t pt_throttling_claim(struct pt_throttling *throttling, struct pt_quota_member *member,
                             uint32_t pid, uint64_t begin, uint64_t end)
{
    if (end < begin + SHORTEST_THROTTLING)
        return 0;
    if (end >= member->checked_at + LOOK_UP_INTERVAL)
        pt_throttling_join(throttling, member, pid, NULL, end);
    if (!member->group)
        return 0;

    uint64_t stalled = MIN(count_stall(member->group, end) - member->stalled, end - begin);
    uint64_t throttled = stalled < SHORTEST_THROTTLING ? 0 : take_rise(member, begin, end, stalled);
    member->stalled = member->group->stalled;
    if (throttled && !member->group->told)
        tell_of_quota(throttling, member->group);
    return throttled;
}

static void poll_group(void *folder, void *group, void *unused)
{
    take_reading(group);
}

void pt_throttling_poll(struct pt_throttling *throttling)
{
    g_hash_table_foreach(throttling->groups, poll_group, NULL);
    if (pt_now() < throttling->forgotten_at + LOOK_UP_INTERVAL / 2)
        return;
    g_hash_table_remove_all(throttling->by_pid);
    throttling->forgotten_at = pt_now();
}
