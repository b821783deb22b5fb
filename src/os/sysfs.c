#include "src/os/sysfs.h"

static int compare_entries(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

GPtrArray *pt_sysfs_list(const char *folder)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    for (const char *entry; listing && (entry = g_dir_read_name(listing));)
        g_ptr_array_add(entries, g_strdup(entry));
    g_ptr_array_sort(entries, compare_entries);
    return entries;
}

char *pt_sysfs_find(const char *folder, const char *name)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    for (const char *entry; listing && (entry = g_dir_read_name(listing));)
        if (!g_ascii_strcasecmp(entry, name))
            return g_build_filename(folder, entry, NULL);
    return NULL;
}

char *pt_sysfs_read(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

GArray *pt_sysfs_ranges(const char *text, uint32_t limit)
{
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint32_t));
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);

    for (char **range = ranges; *range; range++) {
        char *dash = strchr(*range, '-');
        uint64_t first, last;

        if (dash)
            *dash = '\0';
        if (!g_ascii_string_to_unsigned(*range, 10, 0, limit, &first, NULL) ||
            !g_ascii_string_to_unsigned(dash ? dash + 1 : *range, 10, first, limit, &last, NULL))
            return NULL;
        for (uint32_t number = first; number <= last; number++)
            g_array_append_val(numbers, number);
    }
    return g_steal_pointer(&numbers);
}
