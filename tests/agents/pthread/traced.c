#include "tests/agents/pthread/traced.h"

#include <bpf/bpf.h>
#include <jansson.h>
#include <unistd.h>

#include "agents/pthread/futex/records.h"

struct child *start_workload(const char *const *argv)
{
    struct child *target = child_start(argv, NULL);

    child_await_output(target, "ready");
    return target;
}

uint32_t map_of_threads(const struct child *recorder)
{
    const char *folder = text("/proc/%d/fdinfo", recorder->pid);
    const char *signature = text("\nvalue_size:\t%zu\n", sizeof(struct pt_futex_thread));
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);

    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        const char *info = file_text(text("%s/%s", folder, name));

        if (strstr(info, signature))
            return (uint32_t)measured(info, "map_id:");
    }
    return 0;
}

static bool is_followed(uint32_t map, uint32_t tid)
{
    struct pt_futex_thread thread;
    int fd = bpf_map_get_fd_by_id(map);
    bool found = bpf_map_lookup_elem(fd, &tid, &thread) == 0;

    close(fd);
    return found;
}

struct child *attach(const char *option, const struct child *target)
{
    need_root();

    struct child *recorder = child_start(
        ARGV(built("prof-top"), "record", "-o", RECORDING, option, text("%d", target->pid)), NULL);
    child_await_output(recorder, "recording to");

    uint32_t map = map_of_threads(recorder);
    REQUIRE_THAT(map, "level 2 did not start: %s", child_stderr(recorder));
    WAIT_UNTIL(is_followed(map, target->pid));
    return recorder;
}

const char *record_workload(const char *const *argv)
{
    struct child *target = start_workload(argv);
    struct child *recorder = attach("-p", target);

    REQUIRE(child_wait(target) == 0);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    CHECK_CONTAINS(child_stderr(recorder), "lock waits are traced in the kernel");
    return child_stdout(target);
}

double measured(const char *output, const char *name)
{
    const char *line = strstr(output, text("\n%s", name));

    REQUIRE_THAT(line, "no %s in: %s", name, output);
    return g_ascii_strtod(line + 1 + strlen(name), NULL);
}

double lock_total(const char *name, const char *metric)
{
    return lock_total_in(prof_top_output(ARGV("report", RECORDING, "--format", "json")), name,
                         metric);
}

double lock_total_in(const char *json, const char *name, const char *metric)
{
    json_t *report = json_loads(json, 0, NULL);
    double total = 0;
    size_t index;
    json_t *datum;

    json_array_foreach(json_object_get(report, "data"), index, datum)
    {
        if (g_strcmp0(json_string_value(json_object_get(datum, "name")), name) == 0)
            total = json_number_value(json_object_get(json_object_get(datum, "total"), metric));
    }
    json_decref(report);
    return total;
}

void check_blame(double waited, const char *culprit)
{
    const char *blame = folded_of(RECORDING, "lock-blame");

    REQUIRE(waited > 0);
    CHECK_NEAR(folded_sum(folded_of(RECORDING, "lock-wait"), "") / waited, 1, 0.1);
    CHECK_NEAR(folded_sum(blame, "") / waited, 1, 0.1);
    CHECK_THAT(folded_percent(blame, culprit) >= 90, "%s", blame);
}
