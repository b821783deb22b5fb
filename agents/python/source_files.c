#include "agents/python/source_files.h"

#include <unistd.h>

#include "agents/python/scopes.h"
#include "src/os/procfs.h"
#include "src/os/safe_open.h"

#define LARGEST_SOURCE (4 << 20)
#define DEEPEST_PACKAGE 16

struct source_file {
    char *module;
    GArray *scopes; /* once they have been asked for */
};

struct pt_python_files {
    uint32_t pid;
    uid_t owner;
    GHashTable *by_path;
};

static void destroy_file(void *data)
{
    struct source_file *file = data;

    g_clear_pointer(&file->scopes, g_array_unref);
    g_free(file->module);
    g_free(file);
}

struct pt_python_files *pt_python_files_create(uint32_t pid)
{
    struct pt_python_files *files = g_new(struct pt_python_files, 1);

    *files = (struct pt_python_files){
        pid, PT_ANYBODY, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_file)};
    pt_procfs_owner(pid, &files->owner);
    return files;
}

void pt_python_files_destroy(struct pt_python_files *files)
{
    g_hash_table_unref(files->by_path);
    g_free(files);
}

/* The target names the file, so we open it only if the target could. */
static int open_in_target(const struct pt_python_files *files, const char *path)
{
    g_autofree char *root = g_strdup_printf("/proc/%u/root", files->pid);

    return *path == '/' ? pt_safe_open_for(files->owner, root, path) : -1;
}

/* The folder is the first @length bytes of @path, up to and with a slash. */
static bool is_package(const struct pt_python_files *files, const char *path, size_t length)
{
    g_autofree char *marker = g_strdup_printf("%.*s__init__.py", (int)length, path);
    int fd = open_in_target(files, marker);

    return fd >= 0 && close(fd) == 0;
}

static size_t start_of_last_name(const char *path, size_t end)
{
    while (end && path[end - 1] != '/')
        end--;
    return end;
}

static struct source_file *file_at(struct pt_python_files *files, const char *path)
{
    struct source_file *file = g_hash_table_lookup(files->by_path, path);
    size_t start = start_of_last_name(path, strlen(path));

    if (file)
        return file;
    for (int i = 0; i < DEEPEST_PACKAGE && start > 1 && is_package(files, path, start); i++)
        start = start_of_last_name(path, start - 1);
    file = g_new0(struct source_file, 1);
    file->module = g_strdup(path[start] ? path + start : "python");
    g_hash_table_insert(files->by_path, g_strdup(path), file);
    return file;
}

const char *pt_python_module_name(struct pt_python_files *files, const char *path)
{
    return file_at(files, path)->module;
}

static GArray *scan_file(const struct pt_python_files *files, const char *path)
{
    int fd = open_in_target(files, path);

    if (fd < 0)
        return pt_python_scan_scopes("");

    g_autofree char *source = g_malloc(LARGEST_SOURCE + 1);
    ssize_t size = read(fd, source, LARGEST_SOURCE);
    close(fd);
    source[MAX(size, 0)] = 0;
    return pt_python_scan_scopes(source + (g_str_has_prefix(source, "\xef\xbb\xbf") ? 3 : 0));
}

char *pt_python_qualified_name(struct pt_python_files *files, const char *path, const char *name,
                               uint32_t first_line)
{
    struct source_file *file = file_at(files, path);

    file->scopes = file->scopes ?: scan_file(files, path);
    return pt_python_qualify(file->scopes, name, first_line);
}
