#include "src/process/kernel_cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include "src/os/sysfs.h"

#define FILE_NAME "kernel-symbols"
#define LARGEST_FILE (64 << 20)
#define LIST_HEAD 1024

/* It is followed by the symbols, with offsets for names; their namesakes; and the names. */
struct cache_header {
    uint64_t key;
    uint64_t checksum;
    uint32_t count;
    uint32_t names_size;
};

enum {
    HEADER,
    SYMBOLS,
    NAMESAKES,
    NAMES,
    PARTS
};

static bool is_ours_alone(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Under sudo, the environment may still name another user's folder. */
static char *folder_path(void)
{
    const char *chosen = secure_getenv("PROF_TOP_CACHE");
    const char *parent = geteuid() ? secure_getenv("XDG_RUNTIME_DIR") : "/run";
    struct stat status;

    if (chosen)
        return g_strdup(chosen);
    return parent && stat(parent, &status) == 0 && status.st_uid == geteuid()
               ? g_build_filename(parent, "prof-top", NULL)
               : g_strdup("");
}

static int open_file(int flags)
{
    g_autofree char *path = folder_path();
    struct stat status;
    int fd = -1;

    if (flags & O_CREAT)
        mkdir(path, S_IRWXU);

    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    if (fstat(folder, &status) == 0 && is_ours_alone(&status)) {
        /* Each writer thus has a file to itself, and a reader's stays as it is. */
        if (flags & O_CREAT)
            unlinkat(folder, FILE_NAME, 0);
        fd = openat(folder, FILE_NAME, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    }
    close(folder);
    return fd;
}

/* 0 if it cannot be told. The head of the list shows whether addresses are hidden from us. */
static uint64_t current_key(const char *symbols_path)
{
    g_autofree char *boot = pt_sysfs_read("/proc/sys/kernel/random", "boot_id");
    char head[LIST_HEAD];
    struct stat program;
    int fd = open(symbols_path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;

    ssize_t size = read(fd, head, sizeof(head));
    close(fd);
    if (!boot || size <= 0 || stat("/proc/self/exe", &program) != 0)
        return 0;

    uint64_t build[] = {program.st_ino, program.st_size, program.st_ctim.tv_sec,
                        program.st_ctim.tv_nsec, XXH3_64bits(boot, strlen(boot))};
    return XXH3_64bits_withSeed(head, size, XXH3_64bits(build, sizeof(build)));
}

static size_t file_size(const struct cache_header *header)
{
    return sizeof(*header) + header->count * (sizeof(struct pt_symbol) + sizeof(uint32_t)) +
           header->names_size;
}

static uint64_t checksum_of(const struct iovec *parts)
{
    uint64_t sum = 0;

    for (int part = SYMBOLS; part < PARTS; part++)
        sum = XXH3_64bits_withSeed(parts[part].iov_base, parts[part].iov_len, sum);
    return sum;
}

static bool read_table(int fd, uint64_t key, struct pt_symbol_table *table)
{
    struct cache_header header;
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || !is_ours_alone(&status) ||
        status.st_size > LARGEST_FILE || read(fd, &header, sizeof(header)) != sizeof(header) ||
        !key || header.key != key || file_size(&header) != (size_t)status.st_size)
        return false;

    g_autoptr(GArray) symbols =
        g_array_sized_new(false, false, sizeof(struct pt_symbol), header.count);
    g_autofree uint32_t *namesakes = g_new(uint32_t, header.count);
    g_autofree char *names = g_malloc(header.names_size + 1);
    struct iovec parts[PARTS] = {
        [SYMBOLS] = {symbols->data, header.count * sizeof(struct pt_symbol)},
        [NAMESAKES] = {namesakes, header.count * sizeof(uint32_t)},
        [NAMES] = {names, header.names_size}};

    g_array_set_size(symbols, header.count);
    if (readv(fd, parts, PARTS) + sizeof(header) != file_size(&header) ||
        checksum_of(parts) != header.checksum)
        return false;
    names[header.names_size] = '\0';
    for (uint32_t i = 0; i < header.count; i++) {
        struct pt_symbol *symbol = &g_array_index(symbols, struct pt_symbol, i);

        if ((uintptr_t)symbol->name >= header.names_size || namesakes[i] >= header.count)
            return false;
        symbol->name = names + (uintptr_t)symbol->name;
    }
    g_array_unref(table->symbols);
    table->symbols = g_steal_pointer(&symbols);
    table->namesakes = g_steal_pointer(&namesakes);
    table->cached_names = g_steal_pointer(&names);
    return true;
}

bool pt_kernel_cache_load(const char *symbols_path, struct pt_symbol_table *table)
{
    int fd = open_file(O_RDONLY);

    if (fd < 0)
        return false;

    bool loaded = read_table(fd, current_key(symbols_path), table);
    close(fd);
    return loaded;
}

static void write_table(int fd, uint64_t key, const struct pt_symbol_table *table)
{
    uint32_t count = table->symbols->len;
    g_autofree struct pt_symbol *symbols =
        g_memdup2(table->symbols->data, count * sizeof(*symbols));
    size_t names_size = 0;

    for (uint32_t i = 0; i < count; i++)
        names_size += strlen(symbols[i].name) + 1;

    g_autofree char *names = g_malloc(names_size);
    for (size_t i = 0, at = 0; i < count; i++) {
        const char *end = stpcpy(names + at, symbols[i].name);

        symbols[i].name = GSIZE_TO_POINTER(at);
        at = end + 1 - names;
    }

    struct cache_header header = {key, 0, count, names_size};
    struct iovec parts[PARTS] = {{&header, sizeof(header)},
                                 {symbols, count * sizeof(*symbols)},
                                 {table->namesakes, count * sizeof(uint32_t)},
                                 {names, names_size}};
    header.checksum = checksum_of(parts);
    /* A part would only take up room. */
    if (file_size(&header) <= LARGEST_FILE &&
        writev(fd, parts, PARTS) != (ssize_t)file_size(&header) && ftruncate(fd, 0) != 0)
        g_debug("cannot empty the cache");
}

void pt_kernel_cache_store(const char *symbols_path, const struct pt_symbol_table *table)
{
    uint64_t key = current_key(symbols_path);
    struct rlimit limit;

    /* Writing past that limit would end the process. */
    if (!key || !table->symbols->len || getrlimit(RLIMIT_FSIZE, &limit) != 0 ||
        limit.rlim_cur < LARGEST_FILE)
        return;

    int fd = open_file(O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return;
    write_table(fd, key, table);
    close(fd);
}
