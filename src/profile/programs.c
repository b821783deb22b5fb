#include "src/profile/programs.h"

#define MOST_COMMANDS_COMPARED 8

static const char *const launchers[] = {"bash",  "chrt",    "dash",   "env",     "ionice", "nice",
                                        "nohup", "numactl", "setsid", "sh",      "stdbuf", "su",
                                        "sudo",  "taskset", "time",   "timeout", "zsh",    NULL};

uint32_t *pt_programs_of_processes(const struct pt_profile *profile)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_PROCESSES);
    uint32_t *programs = g_new(uint32_t, count + 1);
    g_autoptr(GHashTable) first = g_hash_table_new(g_str_hash, g_str_equal);

    for (uint32_t id = 0; id < count; id++) {
        const char *name = pt_profile_process(profile, id)->name;
        const uint32_t *known = g_hash_table_lookup(first, name);

        programs[id] = known ? *known : id;
        if (!known)
            g_hash_table_insert(first, (char *)name, &programs[id]);
    }
    return programs;
}

/* @groups gives each process's; without it, each is its own. */
static struct pt_rows *sum_threads(const struct pt_profile *profile, const struct pt_rows *threads,
                                   const uint32_t *groups)
{
    struct pt_rows *sums = g_new(struct pt_rows, 1);
    g_autofree uint32_t *places = g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_PROCESSES));
    uint32_t width = threads->width;

    *sums = (struct pt_rows){g_new(struct pt_row, threads->count + 1), 0, width,
                             g_new0(struct pt_cell, (size_t)threads->count * width + 1)};
    for (uint32_t at = 0; at < threads->count; at++) {
        uint32_t process = pt_profile_thread(profile, threads->rows[at].id)->process;
        uint32_t id = groups ? groups[process] : process;

        places[id] = places[id] ?: ++sums->count;

        struct pt_cell *cells = sums->cells + (size_t)(places[id] - 1) * width;
        sums->rows[places[id] - 1] = (struct pt_row){id, cells, cells};
        pt_cells_add(cells, threads->rows[at].self, width);
    }
    return sums;
}

struct pt_rows *pt_rows_of_processes(const struct pt_profile *profile,
                                     const struct pt_rows *threads)
{
    return sum_threads(profile, threads, NULL);
}

struct pt_rows *pt_rows_of_programs(const struct pt_profile *profile, const struct pt_rows *threads)
{
    g_autofree uint32_t *programs = pt_programs_of_processes(profile);

    return sum_threads(profile, threads, programs);
}

/* The first one is often the parent of the others, and holds still on a screen. */
static uint32_t choose_member(const struct pt_profile *profile, const struct pt_rows *threads,
                              uint32_t first)
{
    g_autoptr(pt_rows) processes = pt_rows_of_processes(profile, threads);
    const char *name = pt_profile_process(profile, first)->name;
    uint32_t busiest = PT_NONE;

    pt_rows_sort(processes, profile, 0, true);
    for (uint32_t at = 0; at < processes->count; at++) {
        uint32_t id = processes->rows[at].id;

        if (id == first)
            return first;
        if (busiest == PT_NONE && g_str_equal(pt_profile_process(profile, id)->name, name))
            busiest = id;
    }
    return busiest;
}

uint32_t pt_working_process(const struct pt_profile *profile, const struct pt_rows *threads)
{
    g_autoptr(pt_rows) programs = pt_rows_of_programs(profile, threads);

    if (programs->count && programs->width) {
        pt_rows_sort(programs, profile, 0, true);
        if (programs->rows->total->sum)
            return choose_member(profile, threads, programs->rows->id);
    }
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_PROCESSES); id++) {
        if (!g_strv_contains(launchers, pt_profile_process(profile, id)->name))
            return id;
    }
    return 0;
}

static bool has_word(const char *command, const char *word)
{
    size_t length = strlen(word);

    for (const char *at = command; (at = strstr(at, word)); at++) {
        if ((at == command || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    }
    return false;
}

static bool is_common(const char *word, const GPtrArray *commands)
{
    guint count = 0;

    for (guint i = 0; *word && i < commands->len; i++)
        count += has_word(commands->pdata[i], word);
    return !*word || 2 * count > commands->len;
}

char *pt_process_brief_command(const struct pt_profile *profile, uint32_t id, const char *ellipsis)
{
    const struct pt_process *own = pt_profile_process(profile, id);
    uint32_t count = pt_profile_count(profile, PT_TABLE_PROCESSES);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    g_auto(GStrv) words = g_strsplit(own->command, " ", -1);
    g_autoptr(GString) brief = g_string_new(NULL);
    bool skipping = false, has_own_word = false;

    for (uint32_t step = 1; step < count && others->len < MOST_COMMANDS_COMPARED; step++) {
        const struct pt_process *other = pt_profile_process(profile, (id + step) % count);

        if (g_str_equal(other->name, own->name) && *other->command &&
            !g_str_equal(other->command, own->command))
            g_ptr_array_add(others, (char *)other->command);
    }
    for (char **word = words; *word; word++) {
        bool common = is_common(*word, others);

        if (!common || !skipping)
            g_string_append_printf(brief, "%s%s", brief->len ? " " : "", common ? ellipsis : *word);
        skipping = common;
        has_own_word |= !common;
    }
    return g_strdup(has_own_word ? brief->str : own->command);
}
