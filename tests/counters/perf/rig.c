#include "tests/counters/perf/rig.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "counters/perf/open_errors.h"
#include "src/base/clock.h"

#define FIRST_SPARE_UID 50000
#define OWN_PROCESS "PT_TEST_OWN_PROCESS"
#define SOME_REGISTERS 0xff /* valid on both architectures */

struct child *target_start(const char *script)
{
    g_autofree char *line = g_strdup_printf("%s,%s", scratch("target"), script);
    char **argv = check_defer((GDestroyNotify)g_strfreev, g_strsplit(line, ",", -1));

    if (access(argv[0], X_OK))
        staged(built("tests/counters/perf/target"));
    struct child *target = child_start((const char *const *)argv, NULL);
    child_await_output(target, "waiting 0\n");
    return target;
}

uint64_t target_says(const struct child *target, const char *key)
{
    const char *found = g_strrstr(child_stdout(target), text("%s=", key));

    REQUIRE_THAT(found, "the target did not print %s", key);
    return strtoull(found + strlen(key) + 1, NULL, 10);
}

struct seen_thread *rig_thread(struct rig *rig, uint32_t tid)
{
    struct seen_thread *thread = g_hash_table_lookup(rig->threads, GUINT_TO_POINTER(tid));

    if (!thread) {
        thread = g_new0(struct seen_thread, 1);
        thread->tid = tid;
        g_hash_table_insert(rig->threads, GUINT_TO_POINTER(tid), thread);
    }
    return thread;
}

struct seen_counter *rig_counter(struct rig *rig, const char *name)
{
    for (int i = MAX_COUNTERS; i-- > 0;)
        if (g_str_has_prefix(rig->counters[i].name, name))
            return &rig->counters[i];
    CHECK_THAT(false, "%s was not announced", name);
    check_abandon();
}

static void see_sample(struct rig *rig, const struct pt_event *event, struct seen_thread *thread)
{
    const struct pt_sample_event *sample = &event->sample;

    for (uint32_t i = 0; i < sample->value_count; i++) {
        uint32_t counter = sample->values[i].counter % MAX_COUNTERS;

        if (!*rig->counters[counter].name)
            CHECK_THAT(false, "a sample came before its counter, %u", counter);
        rig->counters[counter].value += sample->values[i].value;
        rig->counters[counter].samples++;
        thread->value[counter] += sample->values[i].value;
    }
    thread->samples++;
    rig->samples++;
    rig->run_time += sample->run_time;
    rig->with_stack += sample->registers && sample->stack_size;
    rig->with_kernel_chain += sample->kernel_depth > 1;
    rig->largest_stack = MAX(rig->largest_stack, sample->stack_size);
    if (!sample->in_kernel)
        g_array_append_val(rig->places, *event);
}

static void see_thread_event(struct rig *rig, const struct pt_event *event)
{
    struct seen_thread *thread = rig_thread(rig, event->tid);

    thread->pid = event->pid;
    thread->forks += event->kind == PT_EVENT_FORK;
    thread->execs += event->kind == PT_EVENT_EXEC;
    thread->exits += event->kind == PT_EVENT_EXIT;
    thread->switches += event->kind == PT_EVENT_SWITCH;
    if (event->kind == PT_EVENT_SAMPLE) {
        see_sample(rig, event, thread);
    } else if (event->kind == PT_EVENT_CPU_TIME) {
        rig->cpu_time += event->cpu_time.used;
        thread->cpu_time += event->cpu_time.used;
        thread->state = event->cpu_time.state;
    } else if ((event->kind == PT_EVENT_NAME || event->kind == PT_EVENT_EXEC) &&
               event->time >= thread->name_time) {
        g_strlcpy(thread->name, event->name, sizeof thread->name);
        thread->name_time = event->time;
    }
}

static void see(struct pt_sink *sink, const struct pt_event *event)
{
    struct rig *rig = (struct rig *)sink;
    struct seen_counter *counter;

    if (event->time < rig->horizon)
        CHECK_THAT(false, "an event of kind %d lies before the horizon", event->kind);
    switch (event->kind) {
    case PT_EVENT_MAPPING:
        g_array_append_val(rig->mappings, *event);
        g_array_index(rig->mappings, struct pt_event, rig->mappings->len - 1).mapping.path =
            g_intern_string(event->mapping.path);
        break;
    case PT_EVENT_LOST:
        rig->lost += event->lost;
        break;
    case PT_EVENT_COUNTER:
        counter = &rig->counters[event->counter.counter % MAX_COUNTERS];
        counter->announced = event->counter;
        g_strlcpy(counter->name, event->counter.name, sizeof counter->name);
        break;
    case PT_EVENT_COUNTER_TIME:
        counter = &rig->counters[event->counter_time.counter % MAX_COUNTERS];
        counter->enabled += event->counter_time.enabled;
        counter->running += event->counter_time.running;
        break;
    case PT_EVENT_COUNT:
        counter = &rig->counters[event->count.counter % MAX_COUNTERS];
        counter->counted += event->count.value;
        counter->missed_time += event->count.missed_time;
        break;
    case PT_EVENT_NOTE:
        g_string_append_printf(rig->notes, "%s\n%s\n", event->note.text,
                               event->note.remedy ? event->note.remedy : "");
        break;
    case PT_EVENT_FACT:
        g_hash_table_insert(rig->facts, g_strdup(event->fact.key), g_strdup(event->fact.value));
        break;
    default:
        see_thread_event(rig, event);
    }
}

static void destroy_rig(void *data)
{
    struct rig *rig = data;

    rig->source->destroy(rig->source);
    g_hash_table_unref(rig->threads);
    g_hash_table_unref(rig->facts);
    g_string_free(rig->notes, true);
    g_array_unref(rig->mappings);
    g_array_unref(rig->places);
    g_free(rig);
}

struct pt_error *rig_try(struct pt_sampler_options options, const char *events, struct rig **ret)
{
    struct pt_plan *plan;
    struct pt_sampler *sampler;
    struct pt_error *error = pt_plan_create(events, &plan);

    if (!error)
        error = pt_sampler_create(&options, plan, &sampler);
    if (error)
        return check_defer((GDestroyNotify)pt_error_destroy, error);

    struct rig made = {
        .sink.emit = see,
        .sampler = sampler,
        .source = pt_sampler_source(sampler),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .facts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .notes = g_string_new(""),
        .mappings = g_array_new(false, false, sizeof(struct pt_event)),
        .places = g_array_new(false, false, sizeof(struct pt_event)),
    };
    *ret = check_defer(destroy_rig, g_memdup2(&made, sizeof made));
    return NULL;
}

struct rig *rig_start(struct pt_sampler_options options, const char *events)
{
    struct rig *rig = NULL;

    need_sampling();
    REQUIRE_OK(rig_try(options, events, &rig));
    return rig;
}

struct pt_sampler_options options_for(const struct child *target)
{
    return (struct pt_sampler_options){.ids = (const uint32_t *)&target->pid,
                                       .id_count = 1,
                                       .register_mask = SOME_REGISTERS,
                                       .cpu_wide = PT_CPU_WIDE_NEVER};
}

struct rig *rig_attach(const struct child *target, const char *events)
{
    return rig_start(options_for(target), events);
}

void rig_read(struct rig *rig)
{
    uint64_t horizon = PT_TIME_END;

    if (rig->horizon != PT_TIME_END)
        REQUIRE_OK(rig->source->read(rig->source, &rig->sink, &horizon));
    REQUIRE(horizon >= rig->horizon);
    rig->horizon = horizon;
}

/* Unlike READ_UNTIL, it never sleeps while the rings fill. */
static void read_in_time(struct rig *rig, uint64_t start)
{
    REQUIRE_THAT(pt_now() < start + 120 * PT_SECOND, "the target did not get there");
    rig_read(rig);
}

void rig_run_to(struct rig *rig, struct child *target, int step)
{
    const char *awaited = text("waiting %d\n", step);

    child_send(target, "\n");
    for (uint64_t start = pt_now(); !strstr(child_stdout(target), awaited);)
        read_in_time(rig, start);
    rig_read(rig);
}

void rig_finish(struct rig *rig, struct child *target)
{
    if (target)
        child_send(target, "\n");
    for (uint64_t start = pt_now(); rig->horizon != PT_TIME_END;)
        read_in_time(rig, start);
}

void rig_stop(struct rig *rig)
{
    rig->source->stop(rig->source);
    rig_finish(rig, NULL);
}

double rig_seen_share(const struct rig *rig)
{
    return (double)rig->run_time / (double)rig->cpu_time;
}

bool rig_has_mapping(const struct rig *rig, uint32_t pid, uint64_t address, uint64_t time)
{
    for (guint i = 0; i < rig->mappings->len; i++) {
        const struct pt_event *event = &g_array_index(rig->mappings, struct pt_event, i);

        if (event->pid == pid && event->time <= time &&
            address - event->mapping.start < event->mapping.length)
            return true;
    }
    return false;
}

void rig_check_all_samples_mapped(const struct rig *rig)
{
    REQUIRE(rig->places->len > 0);
    for (guint i = 0; i < rig->places->len; i++) {
        const struct pt_event *event = &g_array_index(rig->places, struct pt_event, i);

        REQUIRE_THAT(rig_has_mapping(rig, event->pid, event->sample.ip, event->time),
                     "no mapping came before sample %u, at %#" PRIx64 " in process %u", i,
                     event->sample.ip, event->pid);
    }
}

const char *setuid_target(void)
{
    const char *privileged = scratch("privileged");
    struct statvfs mount;

    need_root();
    REQUIRE(child_run(ARGV("cp", built("tests/counters/perf/target"), privileged), NULL)->status ==
            0);
    REQUIRE(!chown(privileged, 1, 1) && !chmod(privileged, 04755) && !statvfs(privileged, &mount));
    if (mount.f_flag & ST_NOSUID)
        check_skip("the scratch folder is mounted nosuid");
    return privileged;
}

void need_guest(void)
{
    if (!strstr(file_text("/proc/1/cmdline"), "/bin/busybox") || access("/job.sh", F_OK))
        check_skip("runs only in the emulated guest");
}

static void become_root_again(void *unused)
{
    CHECK(!setresuid(0, 0, 0) && !setresgid(0, 0, 0));
    prctl(PR_SET_DUMPABLE, 1);
}

void become_ordinary_user(void)
{
    if (geteuid() != 0)
        return;
    if (access(scratch("target"), X_OK))
        staged(built("tests/counters/perf/target"));
    /* Locked memory is counted per user, so tests that run at once must not share one. */
    uid_t user = FIRST_SPARE_UID + getpid() % 10000;
    REQUIRE(!setresgid(user, user, 0) && !setresuid(user, user, 0));
    prctl(PR_SET_DUMPABLE, 1);
    check_defer(become_root_again, NULL);
}

void need_sampling(void)
{
    struct pt_error *error = check_defer((GDestroyNotify)pt_error_destroy, pt_explain_access());

    if (error)
        check_skip("%s", error->cause);
}

bool in_own_process(const char *function)
{
    if (getenv(OWN_PROCESS))
        return true;

    struct child_options options = {.env = ARGV(OWN_PROCESS "=1")};
    struct child *inner = child_run(ARGV("/proc/self/exe", function + strlen("test_")), &options);
    const char *skip = strstr(child_stdout(inner), "# SKIP ");

    if (skip)
        check_skip("%.*s", (int)strcspn(skip + 7, "\n"), skip + 7);
    CHECK_THAT(inner->status == 0 && strstr(child_stdout(inner), "ok 1"), "%s%s",
               child_stdout(inner), child_stderr(inner));
    return false;
}

void set_limit(int resource, uint64_t limit)
{
    REQUIRE(!setrlimit(resource, &(struct rlimit){limit, limit}));
}

const char *watch(const struct child *target, int word, int period)
{
    uint64_t address = target_says(target, "watched") + word * sizeof(long);

    return text("mem:0x%" PRIx64 "/period=%d/", address, period);
}

size_t open_descriptors(void)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    size_t count = 0;

    while (g_dir_read_name(folder))
        count++;
    return count;
}
