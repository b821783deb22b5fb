/* The modelled machine's files in /sys and /proc. They exist only in memory, for GLib's readers. */
#include <glib.h>
#include <unistd.h>

#include "tests/model/settings.h"
#include "tests/model/uncore.h"

#define DEVICES "/sys/bus/event_source/devices"

typeof(g_file_get_contents) real_get_contents __asm__("__real_g_file_get_contents");
typeof(g_file_get_contents) model_get_contents __asm__("__wrap_g_file_get_contents");
typeof(g_dir_open) real_dir_open __asm__("__real_g_dir_open");
typeof(g_dir_open) model_dir_open __asm__("__wrap_g_dir_open");
typeof(g_dir_read_name) real_dir_read_name __asm__("__real_g_dir_read_name");
typeof(g_dir_read_name) model_dir_read_name __asm__("__wrap_g_dir_read_name");
typeof(g_dir_close) real_dir_close __asm__("__real_g_dir_close");
typeof(g_dir_close) model_dir_close __asm__("__wrap_g_dir_close");

/* The real machine's other PMUs are hidden. */
static const char *const real_pmus[] = {"breakpoint", "kprobe", "software", "tracepoint", "uprobe"};

static void add(GHashTable *files, const struct model_pmu *pmu, const char *path, char *contents)
{
    g_hash_table_insert(files, g_build_filename(DEVICES, pmu->name, path, NULL), contents);
}

static void add_generic_aliases(GHashTable *files, const struct model_pmu *pmu)
{
    for (uint64_t i = 0; i < PERF_COUNT_HW_MAX; i++) {
        const struct model_generic *generic = model_find_generic(pmu, PERF_TYPE_HARDWARE, i);
        if (!generic)
            continue;

        g_autofree char *path = g_strconcat("events/", model_generic_names[i], NULL);
        unsigned event = (generic->code & 0xff) | generic->code >> 32 << 8;
        unsigned mask = generic->code >> 8 & 0xff;
        add(files, pmu, path,
            mask ? g_strdup_printf("event=0x%02x,umask=0x%02x\n", event, mask)
                 : g_strdup_printf("event=0x%02x\n", event));
    }
}

static char *cpu_list(enum model_cores cores)
{
    long first = cores == OTHER_CORES;
    long last = cores == FIRST_CORE ? 0 : sysconf(_SC_NPROCESSORS_CONF) - 1;

    if (first < last)
        return g_strdup_printf("%ld-%ld\n", first, last);
    return first == last ? g_strdup_printf("%ld\n", first) : g_strdup("\n");
}

static void add_pmu(GHashTable *files, const struct model_pmu *pmu)
{
    add(files, pmu, "type", g_strdup_printf("%u\n", pmu->type));
    add(files, pmu, "perf_event_mux_interval_ms", g_strdup("4\n"));
    if (pmu->is_arm || pmu->cores != EVERY_CORE)
        add(files, pmu, "cpus", cpu_list(pmu->cores));
    if (!pmu->is_arm)
        add_generic_aliases(files, pmu);
    for (size_t i = MOST_TABLES; i-- > 0;)
        for (const struct model_file *file = pmu->files[i]; file && file->path; file++)
            add(files, pmu, file->path,
                g_strconcat((model_settings.smt ? file->with_smt : NULL) ?: file->contents, "\n",
                            NULL));
}

static GHashTable *pmu_files(void)
{
    const struct model_cpu *cpu = model_settings.cpu;
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    for (size_t i = 0; i < G_N_ELEMENTS(cpu->pmus) && cpu->pmus[i]; i++)
        add_pmu(files, cpu->pmus[i]);
    model_uncore_add_files(files, DEVICES);
    return files;
}

static bool is_below(const char *path, const char *folder)
{
    return g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

static bool is_among_modelled_pmus(const char *path)
{
    if (!model_settings.cpu || !is_below(path, DEVICES))
        return model_settings.cpu && g_str_equal(path, DEVICES);
    for (size_t i = 0; i < G_N_ELEMENTS(real_pmus); i++)
        if (g_str_has_prefix(path + sizeof DEVICES, real_pmus[i]))
            return false;
    return true;
}

static char *cpuinfo(void)
{
    const char *const *kinds = model_settings.cpu->cpuinfo;
    GString *text = g_string_new(NULL);

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        g_string_append_printf(text, "processor\t: %ld\n%s\n", cpu, kinds[cpu > 0] ?: kinds[0]);
    return g_string_free(text, false);
}

/* NULL if the model has no such file. */
static char *contents_of(const char *path)
{
    if (g_str_equal(path, "/proc/cpuinfo"))
        return cpuinfo();
    if (g_str_equal(path, "/proc/sys/kernel/nmi_watchdog"))
        return g_strdup_printf("%d\n", model_settings.watchdog);
    if (g_str_equal(path, "/sys/devices/system/cpu/smt/active"))
        return g_strdup_printf("%d\n", model_settings.smt);
    if (!is_among_modelled_pmus(path))
        return NULL;

    g_autoptr(GHashTable) files = pmu_files();
    return g_strdup(g_hash_table_lookup(files, path));
}

static char *tidy(const char *path)
{
    return g_path_is_absolute(path) ? g_canonicalize_filename(path, NULL) : g_strdup(path);
}

static void set_missing(GError **error, const char *path)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "the model has no %s", path);
}

gboolean model_get_contents(const char *name, char **contents, gsize *length, GError **error)
{
    g_autofree char *path = tidy(name);

    *contents = model_settings.cpu ? contents_of(path) : NULL;
    if (!*contents && !is_among_modelled_pmus(path))
        return real_get_contents(name, contents, length, error);
    if (length)
        *length = *contents ? strlen(*contents) : 0;
    if (!*contents)
        set_missing(error, path);
    return *contents != NULL;
}

/* For each modelled folder that is open, the interned names that it has yet to give. */
static GData *listings;

static GQuark key_of(GDir *folder, GQuark (*find)(const char *))
{
    char key[32];

    g_snprintf(key, sizeof key, "folder %p", (void *)folder);
    return find(key);
}

static GQueue *list_folder(const char *folder)
{
    g_autoptr(GHashTable) files = pmu_files();
    g_autoptr(GList) paths = g_hash_table_get_keys(files);
    GQueue *names = g_queue_new();

    for (GList *path = paths; path; path = path->next) {
        if (!is_below(path->data, folder))
            continue;

        const char *rest = (char *)path->data + strlen(folder) + 1;
        g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));
        if (!g_queue_find(names, g_intern_string(name)))
            g_queue_push_tail(names, (char *)g_intern_string(name));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(real_pmus); i++) {
        g_autofree char *path = g_build_filename(folder, real_pmus[i], NULL);

        if (!access(path, F_OK))
            g_queue_push_tail(names, (char *)real_pmus[i]);
    }
    return names;
}

/* A real folder lends its handle. */
GDir *model_dir_open(const char *name, guint flags, GError **error)
{
    g_autofree char *path = tidy(name);

    if (!is_among_modelled_pmus(path))
        return real_dir_open(name, flags, error);

    g_autoptr(GQueue) names = list_folder(path);
    if (!names->length) {
        set_missing(error, path);
        return NULL;
    }

    GDir *folder = real_dir_open("/", flags, error);
    if (folder)
        g_datalist_id_set_data_full(&listings, key_of(folder, g_quark_from_string),
                                    g_steal_pointer(&names), (GDestroyNotify)g_queue_free);
    return folder;
}

const char *model_dir_read_name(GDir *folder)
{
    GQueue *names = g_datalist_id_get_data(&listings, key_of(folder, g_quark_try_string));

    return names ? g_queue_pop_head(names) : real_dir_read_name(folder);
}

void model_dir_close(GDir *folder)
{
    g_datalist_id_remove_data(&listings, key_of(folder, g_quark_try_string));
    real_dir_close(folder);
}
