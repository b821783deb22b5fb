/* Each refusal names its own cause, and a way out. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/perf/doctor_checks.h"
#include "src/os/system.h"
#include "tests/counters/perf/rig.h"

static void check_refusal(struct pt_sampler_options options, const char *events, const char *cause,
                          const char *remedy)
{
    struct rig *rig = NULL;
    size_t descriptors = open_descriptors();
    struct pt_error *error = rig_try(options, events, &rig);

    REQUIRE_THAT(error && error->remedy, "%s was not refused with a remedy", events);
    CHECK_CONTAINS(error->cause, cause);
    CHECK_CONTAINS(error->remedy, remedy);
    CHECK_EQUAL(open_descriptors(), descriptors);
}

static struct pt_sampler_options idle_target(void)
{
    need_sampling();
    return options_for(target_start("wait=0"));
}

static const struct pt_diagnosis *diagnosis(const char *name, const struct child *target)
{
    GPtrArray *all = pt_diagnose_sampling(target ? options_for(target).ids : NULL, target != NULL);

    check_defer((GDestroyNotify)g_ptr_array_unref, all);
    for (guint i = 0; i < all->len; i++)
        if (g_str_equal(((struct pt_diagnosis *)all->pdata[i])->name, name))
            return all->pdata[i];
    CHECK_THAT(false, "there is no check of %s", name);
    check_abandon();
}

TEST(no_such_process)
{
    need_sampling();
    struct child *target = target_start("wait=0");
    CHECK_EQUAL(diagnosis("target", target)->verdict, PT_VERDICT_OK);

    child_send(target, "\n");
    WAIT_UNTIL(strstr(file_text(text("/proc/%d/stat", target->pid)), ") Z "));
    check_refusal(options_for(target), "cpu-clock", "has already exited", "prof-top -- COMMAND");
    check_refusal((struct pt_sampler_options){.ids = &(uint32_t){INT32_MAX}, .id_count = 1},
                  "cpu-clock", "no such process", "pgrep");
}

TEST(another_users_process)
{
    need_root();
    struct child *target = target_start("wait=0");

    become_ordinary_user();
    need_sampling();
    check_refusal(options_for(target), "cpu-clock", "belongs to another user (root)",
                  "the same command as that user, or with sudo");
    CHECK_CONTAINS(diagnosis("target", target)->finding, "another user");
}

TEST(a_process_that_is_not_dumpable)
{
    become_ordinary_user();
    need_sampling();
    check_refusal(options_for(target_start("dumpable=0,wait=0")), "cpu-clock", "is not dumpable",
                  "sudo");
}

TEST(kernel_events_without_privileges)
{
    become_ordinary_user();
    if (pt_system_setting("perf_event_paranoid", 2) != 2)
        check_skip("perf_event_paranoid is not 2");
    struct pt_sampler_options options = idle_target();

    check_refusal(options, "cpu-clock:k", "in the kernel: perf_event_paranoid is 2", "paranoid=1");
    check_refusal(options, "context-switches", "in the kernel", "paranoid=1");
    check_refusal(options, "{cpu-clock,cpu-migrations}", "in the kernel", "paranoid=1");
    check_refusal(options, "context-switches:u", "would always count 0", "leave out :u");
    CHECK_EQUAL(diagnosis("kernel frames", NULL)->verdict, PT_VERDICT_LIMITED);
    CHECK_CONTAINS(diagnosis("whole machine", NULL)->remedy, "paranoid=0");
}

TEST(a_seccomp_filter)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {G_N_ELEMENTS(code), code};

    if (!in_own_process(__func__))
        return;
    struct pt_sampler_options options = idle_target();
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    check_refusal(options, "cpu-clock", "seccomp filter", "--cap-add PERFMON");
    check_refusal(options, NULL, "seccomp filter", "--cap-add PERFMON");
    CHECK_EQUAL(diagnosis("sampling", NULL)->verdict, PT_VERDICT_FAILED);
}

TEST(an_event_that_this_cpu_lacks_is_left_out_only_if_we_chose_it)
{
    struct child *target = target_start("wait=0");
    struct rig *rig = rig_attach(target, "cpu-clock");

    for (int optional = 0; optional <= 1; optional++) {
        struct pt_plan *plan;

        REQUIRE_OK(pt_plan_create("major-faults,minor-faults", &plan));
        struct pt_counter *absent = plan->counters->pdata[0];
        absent->optional = optional;
        g_array_index(absent->encodings, struct pt_encoding, 0).attr.config = 999;

        g_autoptr(pt_error) error = pt_sampler_add(rig->sampler, plan);
        CHECK_CONTAINS(error ? error->cause : "", optional ? "" : "lacks the event major-faults");
        CHECK_EQUAL(error == NULL, optional);
    }
    rig_read(rig);
    CHECK_CONTAINS(rig->notes->str, "going on without major-faults");
    CHECK_EQUAL(rig_counter(rig, "minor-faults")->announced.frequency, 997);
}

TEST(too_high_a_rate)
{
    struct pt_sampler_options options = idle_target();

    options.frequency = 10000000;
    check_refusal(options, "cpu-clock", "too high a rate", "perf_event_max_sample_rate");
    options.frequency = 0;
    options.period = 100;
    check_refusal(options, "cpu-clock", "too high a rate", "-c 10000");
}

TEST(too_few_descriptors)
{
    if (!in_own_process(__func__))
        return;
    struct pt_sampler_options options = idle_target();

    set_limit(RLIMIT_NOFILE, open_descriptors() + 6);
    check_refusal(options, "cpu-clock,page-faults", "too few file descriptors", "--nofile");
    CHECK(diagnosis("descriptors", NULL)->verdict != PT_VERDICT_OK);
}

TEST(no_locked_memory)
{
    if (!in_own_process(__func__))
        return;
    become_ordinary_user();
    if (pt_system_setting("perf_event_paranoid", 2) < 0)
        check_skip("locked memory is not limited here");
    struct pt_sampler_options options = idle_target();
    struct rig *rig;

    set_limit(RLIMIT_MEMLOCK, 0);
    for (int started = 0; !rig_try(options, "cpu-clock", &rig); started++)
        REQUIRE(started < 100);
    check_refusal(options, "cpu-clock", "no locked memory is left", "perf_event_mlock_kb");
    CHECK_EQUAL(diagnosis("locked memory", NULL)->verdict, PT_VERDICT_FAILED);
}
