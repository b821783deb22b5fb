#include "tests/model/uncore.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/model/event.h"
#include "tests/model/settings.h"

#define FIRST_TYPE 40
#define READINGS 16

static const struct uncore_pmu {
    const char *name;
    const char *alias;
    const char *scale;
    const char *unit;
    uint64_t code;
    uint64_t step;
} pmus[] = {
    {"power", "energy-pkg", "2.3283064365386962890625e-10", "Joules", 2, UINT64_C(5) << 31},
    {"uncore_imc_0", "cas_count_read", "6.103515625e-5", "MiB", 4, 1 << 14},
    {"uncore_imc_1", "cas_count_read", "6.103515625e-5", "MiB", 4, 2 << 14},
};

static void add(GHashTable *files, const char *folder, const char *name, const char *suffix,
                char *contents)
{
    g_hash_table_insert(files, g_strconcat(folder, "/", name, suffix, NULL), contents);
}

void model_uncore_add_files(GHashTable *files, const char *devices)
{
    for (unsigned i = 0; model_settings.uncore && i < G_N_ELEMENTS(pmus); i++) {
        const struct uncore_pmu *pmu = &pmus[i];
        g_autofree char *folder = g_build_filename(devices, pmu->name, NULL);
        g_autofree char *events = g_build_filename(folder, "events", NULL);

        add(files, folder, "type", "", g_strdup_printf("%u\n", FIRST_TYPE + i));
        add(files, folder, "cpumask", "", g_strdup("0\n"));
        add(files, folder, "format/event", "", g_strdup("config:0-7\n"));
        add(files, events, pmu->alias, "", g_strdup_printf("event=%#x\n", (unsigned)pmu->code));
        add(files, events, pmu->alias, ".scale", g_strdup(pmu->scale));
        add(files, events, pmu->alias, ".unit", g_strdup(pmu->unit));
    }
}

bool model_uncore_claims(const struct perf_event_attr *attr)
{
    return model_settings.uncore && attr->type - FIRST_TYPE < G_N_ELEMENTS(pmus);
}

/* An ordinary user is refused the kernel before the driver is asked, and a CPU only afterwards. */
static int find_refusal(const struct perf_event_attr *attr, int tid, int cpu)
{
    bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                    attr->exclude_idle || attr->exclude_host || attr->exclude_guest;

    if (geteuid() && !attr->exclude_kernel)
        return EACCES;
    if (excludes || attr->sample_period || tid != ANY || cpu == ANY ||
        attr->config != pmus[attr->type - FIRST_TYPE].code)
        return EINVAL;
    return 0;
}

/* A file in memory holds the readings, one after another. */
int model_uncore_open(const struct perf_event_attr *attr, int tid, int cpu)
{
    uint64_t readings[READINGS][4];

    errno = find_refusal(attr, tid, cpu);
    if (errno)
        return -1;
    for (uint64_t i = 0; i < READINGS; i++) {
        readings[i][0] = (i + 1) * pmus[attr->type - FIRST_TYPE].step;
        readings[i][1] = readings[i][2] = readings[i][3] = i + 1;
    }

    int fd = memfd_create("uncore", MFD_CLOEXEC);
    ssize_t written = pwrite(fd, readings, sizeof readings, 0);
    g_assert(written == sizeof readings);
    return fd;
}
