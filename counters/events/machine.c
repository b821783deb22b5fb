#include "counters/events/machine.h"

#include "counters/events/attr.h"
#include "counters/events/syntax.h"
#include "counters/events/try_event.h"
#include "src/os/cpus.h"
#include "src/os/sysfs.h"

#define MAX_CPU 65535
#define FIRST_ZEN_FAMILY 0x17
#define APPLE_IMPLEMENTER "0x61"

static void destroy_pmu(void *data)
{
    struct pt_pmu *pmu = data;

    g_free(pmu->name);
    g_free(pmu->folder);
    g_clear_pointer(&pmu->cpus, g_array_unref);
    g_free(pmu);
}

static void add_pmu(struct pt_machine *machine, const char *devices, const char *name)
{
    g_autofree char *folder = g_build_filename(devices, name, NULL);
    g_autofree char *type_text = pt_sysfs_read(folder, "type");
    /* A core's PMU lists its "cpus"; one outside the cores has a "cpumask" to be opened on. */
    g_autofree char *core_cpus = pt_sysfs_read(folder, "cpus");
    g_autofree char *cpus = core_cpus ? g_strdup(core_cpus) : pt_sysfs_read(folder, "cpumask");
    uint64_t type;

    /* An empty list means that every core of this kind is offline. */
    if (!type_text || !pt_parse_number(type_text, &type) || (cpus && !*cpus))
        return;

    struct pt_pmu *pmu = g_new0(struct pt_pmu, 1);
    pmu->name = g_strdup(name);
    pmu->folder = g_steal_pointer(&folder);
    pmu->type = type;
    pmu->cpus = cpus ? pt_sysfs_ranges(cpus, MAX_CPU) : NULL;
    g_ptr_array_add(machine->pmus, pmu);
    if (core_cpus || pt_same_name(name, "cpu"))
        g_ptr_array_add(machine->cores, pmu);
}

static enum pt_cpu_family find_family(const char *cpuinfo)
{
    g_autofree char *implementer = pt_cpuinfo_value(cpuinfo, "CPU implementer");
    g_autofree char *vendor = pt_cpuinfo_value(cpuinfo, "vendor_id");
    g_autofree char *generation = pt_cpuinfo_value(cpuinfo, "cpu family");
    uint64_t number;

    if (implementer)
        return g_str_equal(implementer, APPLE_IMPLEMENTER) ? PT_CPU_APPLE : PT_CPU_ARM;
    if (!g_strcmp0(vendor, "GenuineIntel"))
        return PT_CPU_INTEL;
    if (g_strcmp0(vendor, "AuthenticAMD") && g_strcmp0(vendor, "HygonGenuine"))
        return PT_CPU_OTHER;
    return generation && pt_parse_number(generation, &number) && number >= FIRST_ZEN_FAMILY
               ? PT_CPU_ZEN
               : PT_CPU_EARLY_AMD;
}

struct pt_machine *pt_machine_create(const char *sysfs)
{
    struct pt_machine *machine = g_new0(struct pt_machine, 1);
    g_autofree char *devices = g_build_filename(sysfs, "bus/event_source/devices", NULL);
    g_autoptr(GPtrArray) names = pt_sysfs_list(devices);
    g_autofree char *root = g_path_get_dirname(sysfs);

    machine->sysfs = g_strdup(sysfs);
    machine->pmus = g_ptr_array_new_with_free_func(destroy_pmu);
    machine->cores = g_ptr_array_new();
    machine->try_open = pt_try_open;
    machine->try_overflow = pt_try_overflow;
    for (size_t i = 0; i < names->len; i++)
        add_pmu(machine, devices, names->pdata[i]);
    machine->cpuinfo =
        (machine->cores->len ? pt_sysfs_read(root, "proc/cpuinfo") : NULL) ?: g_strdup("");
    machine->family = find_family(machine->cpuinfo);
    if (machine->cores->len == 1)
        g_clear_pointer(&((struct pt_pmu *)machine->cores->pdata[0])->cpus, g_array_unref);
    return machine;
}

void pt_machine_destroy(struct pt_machine *machine)
{
    g_ptr_array_unref(machine->cores);
    g_ptr_array_unref(machine->pmus);
    g_free(machine->cpuinfo);
    g_free(machine->sysfs);
    g_free(machine);
}

const struct pt_pmu *pt_machine_find_pmu(const struct pt_machine *machine, uint32_t type)
{
    for (size_t i = 0; i < machine->pmus->len; i++) {
        const struct pt_pmu *pmu = machine->pmus->pdata[i];

        if (pmu->type == type)
            return pmu;
    }
    return NULL;
}

bool pt_machine_counts_in_core(const struct pt_machine *machine, const struct perf_event_attr *attr)
{
    return pt_attr_is_generic(attr) || attr->type == PERF_TYPE_RAW ||
           g_ptr_array_find(machine->cores, pt_machine_find_pmu(machine, attr->type), NULL);
}
