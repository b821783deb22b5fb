#include "counters/perf/facts.h"

#include <sys/utsname.h>

#include "src/base/emit.h"
#include "src/base/text.h"
#include "src/os/cgroups.h"
#include "src/os/cpus.h"
#include "src/os/procfs.h"
#include "src/os/sysfs.h"

static double usable_cpus(const uint32_t *ids, size_t count)
{
    g_autoptr(GArray) online = pt_cpus_online();
    g_autoptr(GArray) tids = g_array_new(false, false, sizeof(uint32_t));

    for (size_t i = 0; i < count; i++) {
        g_autoptr(GArray) more = pt_procfs_threads(ids[i]);

        g_array_append_vals(tids, more->data, more->len);
    }

    double usable = pt_cpus_usable(ids, count, tids);
    return usable > 0 ? usable : online->len;
}

static char *cpu_model(void)
{
    g_autofree char *cpuinfo = pt_sysfs_read("/proc", "cpuinfo") ?: g_strdup("");
    g_autofree char *implementer = pt_cpuinfo_value(cpuinfo, "CPU implementer");
    g_autofree char *part = pt_cpuinfo_value(cpuinfo, "CPU part");

    if (implementer && part)
        return g_strdup_printf("Arm implementer %s, part %s", implementer, part);
    return pt_cpuinfo_value(cpuinfo, "model name");
}

void pt_emit_target_facts(const struct pt_sampler_options *options, struct pt_sink *sink)
{
    char cpus[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *command = NULL;
    g_autofree char *model = cpu_model();
    g_autoptr(GArray) members = options->cgroup ? pt_cgroup_processes(options->cgroup) : NULL;
    struct utsname names = {0};

    if (options->command)
        command = pt_text_command(options->command);
    else if (options->id_count && options->target != PT_TARGET_LAUNCH)
        command = pt_procfs_command(options->ids[0]);
    if (command)
        pt_emit_fact(sink, "command", command);
    if (options->target == PT_TARGET_MACHINE)
        pt_emit_fact(sink, "target", "whole machine");
    if (options->cgroup)
        pt_emit_fact(sink, "target", options->cgroup);
    pt_emit_fact(sink, "cpus",
                 g_ascii_formatd(cpus, sizeof cpus, "%g",
                                 members ? usable_cpus((uint32_t *)members->data, members->len)
                                         : usable_cpus(options->ids, options->id_count)));

    uname(&names);
    pt_emit_fact(sink, "host", names.nodename);
    pt_emit_fact(sink, "cpu", model ?: "unknown");
    pt_emit_fact(sink, "kernel", names.release);
    pt_emit_fact(sink, "architecture", names.machine);
}
