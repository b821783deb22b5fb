/* Keeps one module for each file, however often and by whichever path it is mapped. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "src/os/procfs.h"
#include "src/process/debug_file.h"
#include "src/process/fingerprint.h"
#include "src/process/image_open.h"
#include "src/process/kernel_code.h"
#include "src/process/mapped_file.h"
#include "src/process/module_state.h"

#define MAX_COMPARED (16 << 20)
#define KERNEL_PREFIX "[kernel.kallsyms]"

/* A file that was built lately is likely to be overwritten, before all its frames have names. */
#define LATELY (60 * 60) /* seconds */
#define MAX_COPIED_FILE (8 << 20)
#define MAX_COPIED (32 << 20)

struct pt_module_set {
    bool live;
    GPtrArray *modules;
    GHashTable *by_key;           /* several kinds of key, told apart by their first word */
    GHashTable *by_inode;         /* the module that maps each file */
    GHashTable *reused_build_ids; /* those that different files were seen to have */
    size_t copied;                /* bytes of files */
    struct pt_module_state *kernel;
    struct pt_module_state *latest_file; /* and the process that mapped it */
    uint32_t latest_pid;
};

/* One file that is being looked for. */
struct file_search {
    struct pt_module_set *set;
    struct pt_mapped_file file;
    const char *build_id;
    struct pt_fingerprint fingerprint; /* as far as it is known */
    struct pt_module_state *known;     /* the latest with this path and build id, or NULL */
    uint64_t newer_inode;              /* of a file that has taken its place, or 0 */
    const char *failure;
};

struct pt_module_set *pt_module_set_create(bool live)
{
    struct pt_module_set *set = g_new0(struct pt_module_set, 1);

    set->live = live;
    set->modules = g_ptr_array_new_with_free_func((GDestroyNotify)pt_module_destroy);
    set->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    set->by_inode = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    set->reused_build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return set;
}

void pt_module_set_destroy(struct pt_module_set *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->reused_build_ids);
    g_hash_table_unref(set->by_inode);
    g_hash_table_unref(set->by_key);
    g_ptr_array_unref(set->modules);
    g_free(set);
}

/* The module under @key, made from @description and @image if there is none. Takes @image. */
static struct pt_module_state *intern(struct pt_module_set *set, const char *key,
                                      struct pt_module description, struct pt_elf_image *image)
{
    struct pt_module_state *state = g_hash_table_lookup(set->by_key, key);

    if (state && (!state->image || pt_elf_image_intact(state->image))) {
        pt_elf_image_destroy(image);
        return state;
    }
    description.id = set->modules->len;
    state = pt_module_create(description, image);
    g_ptr_array_add(set->modules, state);
    g_hash_table_insert(set->by_key, g_strdup(key), state);
    return state;
}

static struct pt_module_state *intact_module(struct pt_module_set *set, const char *key)
{
    struct pt_module_state *state = g_hash_table_lookup(set->by_key, key);

    return state && state->image && pt_elf_image_intact(state->image) ? state : NULL;
}

static struct pt_module_state *without_image(struct pt_module_set *set, enum pt_module_kind kind,
                                             const char *path, const char *build_id, uint64_t inode,
                                             const char *unreadable)
{
    g_autofree char *key = g_strdup_printf("bare %d %d %s %" PRIu64 " %s", kind, !unreadable,
                                           build_id, *build_id ? 0 : inode, path);
    struct pt_module description = {
        .kind = kind, .path = path, .build_id = build_id, .unreadable = unreadable};

    return intern(set, key, description, NULL);
}

/* Before Linux 5.18 and in old perf.data files, a short build id is padded with zeros. */
static bool same_build(const char *reported, const char *actual)
{
    size_t length = strlen(actual);

    return length && g_str_has_prefix(reported, actual) &&
           !reported[length + strspn(reported + length, "0")];
}

static char *build_key(const char *build_id, const char *path)
{
    return g_strdup_printf("build %s %s", build_id, path);
}

/* Of two that are equally long. */
static bool is_copy(struct pt_elf_image *known, const struct pt_elf_image *image)
{
    bool same = known->size <= MAX_COMPARED && !memcmp(known->bytes, image->bytes, known->size);

    pt_elf_image_release_pages(known);
    return same;
}

static bool is_wanted(const struct file_search *search, const struct pt_module *module)
{
    return (!*search->build_id || same_build(search->build_id, module->build_id)) &&
           !pt_fingerprints_conflict(search->fingerprint, module->fingerprint);
}

static struct pt_module describe_file(const struct file_search *search, struct pt_elf_image *image)
{
    return (struct pt_module){.kind = PT_MODULE_FILE,
                              .path = search->file.path,
                              .build_id = image->build_id,
                              .fingerprint = pt_fingerprint_of(image)};
}

static void note_if_reused(struct pt_module_set *set, const struct pt_module *module)
{
    g_autofree char *key = build_key(module->build_id, "");
    const struct pt_module_state *other = g_hash_table_lookup(set->by_key, key);

    if (other && pt_fingerprints_conflict(other->module.fingerprint, module->fingerprint))
        g_hash_table_add(set->reused_build_ids, g_strdup(module->build_id));
}

/* Takes @image. */
static struct pt_module_state *adopt(const struct file_search *search, struct pt_elf_image *image)
{
    g_autoptr(pt_elf_image) owned = image;
    struct pt_module_set *set = search->set;

    if (!image)
        return NULL;

    struct pt_module description = describe_file(search, image);
    if (!is_wanted(search, &description))
        return NULL;

    g_autofree char *by_content =
        g_strdup_printf("content %" PRIx64 " %" PRIx64 " %u %s", description.fingerprint.code,
                        description.fingerprint.names, image->owner, search->file.path);
    if (!*image->build_id)
        return intern(set, by_content, description, g_steal_pointer(&owned));

    /* A copy in another folder, as git has, is the same code. */
    g_autofree char *name = g_path_get_basename(search->file.path);
    char *by_copy =
        g_strdup_printf("copy %s %zu %u %s", image->build_id, image->size, image->owner, name);
    struct pt_module_state *state = intact_module(set, by_copy);
    if (!state || !is_copy(state->image, image))
        state = intern(set, by_content, description, g_steal_pointer(&owned));
    note_if_reused(set, &state->module);
    g_hash_table_insert(set->by_key, by_copy, state);
    g_hash_table_insert(set->by_key, build_key(state->module.build_id, search->file.path), state);
    g_hash_table_insert(set->by_key, build_key(state->module.build_id, ""), state);
    return state;
}

/* The mapping that we hold keeps the inode from being reused, so if it turns up with other contents
 * it was rewritten, and its former module now reads the new bytes. */
static void retire_predecessor(struct pt_module_set *set, const char *inode,
                               const struct pt_module_state *state)
{
    struct pt_module_state *former = g_hash_table_lookup(set->by_inode, inode);

    if (former && memcmp(&former->module.fingerprint, &state->module.fingerprint,
                         sizeof(struct pt_fingerprint)) != 0)
        former->image->damaged = true;
}

static bool is_worth_copying(const struct pt_module_set *set, const struct stat *status)
{
    return set->live && status->st_mtime > time(NULL) - LATELY &&
           status->st_size <= MAX_COPIED_FILE && set->copied + status->st_size <= MAX_COPIED;
}

static bool was_written_meanwhile(int fd, const struct stat *before)
{
    struct stat now;

    return fstat(fd, &now) != 0 || now.st_size != before->st_size ||
           memcmp(&now.st_mtim, &before->st_mtim, sizeof(now.st_mtim)) != 0;
}

static struct pt_module_state *load(struct file_search *search, int fd, const struct stat *status)
{
    struct pt_module_set *set = search->set;
    g_autofree char *inode = g_strdup_printf("%ju %ju %s", (uintmax_t)status->st_dev,
                                             (uintmax_t)status->st_ino, search->file.path);
    /* Unlike the time of modification, this one cannot be set back. */
    g_autofree char *key =
        g_strdup_printf("file %jd %jd.%ld %s", (intmax_t)status->st_size,
                        (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec, inode);
    struct pt_module_state *state = intact_module(set, key);

    if (state)
        return is_wanted(search, &state->module) ? state : NULL;

    uint32_t fresh = set->modules->len;
    struct pt_elf_image *image =
        is_worth_copying(set, status) ? pt_elf_image_read(fd) : pt_elf_image_map(fd);
    if (was_written_meanwhile(fd, status)) {
        pt_elf_image_destroy(image);
        return NULL;
    }
    state = adopt(search, image);
    if (!state) {
        search->failure = *search->build_id ? search->failure : "it is not an ELF file";
        return NULL;
    }
    g_hash_table_insert(set->by_key, g_steal_pointer(&key), state);
    retire_predecessor(set, inode, state);
    if (state->module.id == fresh && state->image->file_backed)
        g_hash_table_insert(set->by_inode, g_steal_pointer(&inode), state);
    else if (state->module.id == fresh)
        set->copied += state->image->size;
    return state;
}

/* It gives no names, but may show that the build id proves nothing. */
static void look_at_newer(struct file_search *search, int fd, const struct stat *status)
{
    g_autoptr(pt_elf_image) image = search->known ? pt_elf_image_map(fd) : NULL;

    search->newer_inode = status->st_ino;
    if (image && same_build(search->build_id, image->build_id)) {
        struct pt_module description = describe_file(search, image);

        note_if_reused(search->set, &description);
    }
}

static struct pt_module_state *try_descriptor(struct file_search *search, enum pt_file_route route,
                                              int fd)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return NULL;
    if (route == PT_ROUTE_ITS_PATH || route == PT_ROUTE_OUR_PATH)
        search->failure = "the file at its path is not the one that was mapped";

    enum pt_file_match match = pt_mapped_file_match(&search->file, route, fd, &status);
    if (match == PT_FILE_NEWER)
        look_at_newer(search, fd, &status);
    return match == PT_FILE_SAME ? load(search, fd, &status) : NULL;
}

static struct pt_module_state *try_routes(struct file_search *search)
{
    struct pt_module_state *state = NULL;

    for (enum pt_file_route route = 0; !state && route < PT_ROUTES; route++) {
        int fd = pt_mapped_file_open(&search->file, route);

        if (fd >= 0) {
            state = try_descriptor(search, route, fd);
            close(fd);
        }
    }
    return state;
}

static struct pt_module_state *try_memory(const struct file_search *search)
{
    const struct pt_mapping_event *mapping = &search->file.event->mapping;
    g_autofree char *key =
        g_strdup_printf("memory %" PRIu32 " %" PRIu64 " %s %s", search->file.event->pid,
                        mapping->inode, search->build_id, search->file.path);
    struct pt_module_state *state = intact_module(search->set, key);

    if (state || !mapping->executable)
        return state;
    state =
        adopt(search, pt_elf_image_from_memory(search->file.task, mapping, search->newer_inode));
    if (state)
        g_hash_table_insert(search->set->by_key, g_steal_pointer(&key), state);
    return state;
}

static bool is_reused(const struct file_search *search)
{
    return search->set->live &&
           g_hash_table_contains(search->set->reused_build_ids, search->build_id);
}

static struct pt_module_state *try_build_id(struct file_search *search)
{
    if (!*search->build_id || is_reused(search))
        return NULL;
    return search->known ?: adopt(search, pt_perf_cache_image(search->build_id, "elf"));
}

static struct pt_module_state *find_file(struct file_search *search)
{
    g_autofree char *key = build_key(search->build_id, search->file.path);
    struct pt_module_state *state = intact_module(search->set, key);
    uint64_t inode = search->file.event ? search->file.event->mapping.inode : 0;

    search->known = state && is_wanted(search, &state->module) ? state : NULL;
    if (search->known && !search->set->live)
        return search->known;
    search->failure = "the file is gone, or may not be read";
    state = try_routes(search) ?: try_build_id(search);
    if (!state && search->file.task)
        state = try_memory(search);
    if (state)
        return state;
    if (g_str_has_prefix(search->file.path, "/memfd:"))
        return without_image(search->set, PT_MODULE_ANONYMOUS, search->file.path, "", 0, NULL);
    if (!search->file.task && !*search->build_id && !inode)
        search->failure = PT_NO_BUILD_ID;
    return without_image(search->set, PT_MODULE_FILE, search->file.path,
                         is_reused(search) ? "" : search->build_id, inode, search->failure);
}

static struct pt_module_state *find_vdso(struct pt_module_set *set, const char *build_id,
                                         bool is_ours)
{
    g_autofree char *key = g_strdup_printf("vdso %d %s", is_ours, is_ours ? "" : build_id);
    struct pt_module_state *state = intact_module(set, key);

    if (state)
        return state;

    struct pt_elf_image *image = pt_elf_image_vdso();
    if (!is_ours && image && !same_build(build_id, image->build_id)) {
        pt_elf_image_destroy(image);
        image = pt_perf_cache_image(build_id, "vdso");
    }
    if (!image)
        return without_image(set, PT_MODULE_VDSO, "[vdso]", build_id, 0,
                             "it is not known to be the same as this machine's");

    struct pt_module description = {
        .kind = PT_MODULE_VDSO, .path = "[vdso]", .build_id = image->build_id};
    return intern(set, key, description, image);
}

static char *running_kernel_build_id(void)
{
    g_autofree char *notes = NULL;
    size_t size = 0;

    g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
    return pt_build_id_in_notes(notes, size) ?: g_strdup("");
}

static struct pt_module_state *unknown_kernel(struct pt_module_set *set, const char *build_id)
{
    return without_image(set, PT_MODULE_KERNEL, "[kernel]", build_id, 0,
                         "it is not known to be the kernel that runs now");
}

/* perf names the kernel's mapping after a symbol, and gives that symbol's address as the offset. */
static void describe_kernel(struct pt_module_set *set, const struct pt_mapping_event *mapping,
                            const char *build_id)
{
    g_autofree char *running = running_kernel_build_id();

    if (!same_build(build_id, running) || !mapping->file_offset) {
        set->kernel = unknown_kernel(set, build_id);
        return;
    }
    set->kernel = without_image(set, PT_MODULE_KERNEL, "[kernel]", running, 0, NULL);
    if (!set->kernel->anchor_name) {
        const char *anchor = mapping->path + strlen(KERNEL_PREFIX);

        set->kernel->anchor_name = g_strdup(*anchor ? anchor : "_text");
        set->kernel->anchor_address = mapping->file_offset;
    }
}

struct pt_module *pt_module_set_kernel(struct pt_module_set *set)
{
    if (!set->kernel && set->live) {
        g_autofree char *build_id = running_kernel_build_id();

        set->kernel = without_image(set, PT_MODULE_KERNEL, "[kernel]", build_id, 0, NULL);
        set->kernel->kernel_code = pt_kernel_code_list();
    } else if (!set->kernel) {
        set->kernel = unknown_kernel(set, "");
    }
    return &set->kernel->module;
}

bool pt_module_set_kernel_is_stale(struct pt_module_set *set, uint64_t address, uint64_t time)
{
    GArray *code = pt_module_state(pt_module_set_kernel(set))->kernel_code;

    return code && pt_kernel_code_is_gone(code, address, time);
}

struct pt_module *pt_module_set_later_kernel_code(struct pt_module_set *set)
{
    return &without_image(set, PT_MODULE_KERNEL, "[unknown kernel code]", "", 0,
                          "a kernel module or BPF program was unloaded at its address")
                ->module;
}

static struct pt_module_state *open_file(struct pt_module_set *set, const struct pt_event *event,
                                         const char *build_id)
{
    const struct pt_mapping_event *mapping = &event->mapping;
    bool deleted = g_str_has_suffix(mapping->path, PT_DELETED);
    g_autofree char *path =
        g_strndup(mapping->path, strlen(mapping->path) - (deleted ? strlen(PT_DELETED) : 0));
    g_autofree char *task = set->live ? pt_procfs_living_task(event->pid, event->tid) : NULL;
    struct file_search search = {
        .set = set, .file = {event, path, task, deleted, *build_id}, .build_id = build_id};
    struct pt_module_state *state = find_file(&search);

    if (mapping->executable) {
        state->code_bias = pt_module_bias(&state->module, mapping);
        pthread_mutex_lock(&state->lock);
        if (task) {
            char **root = &state->roots[state->roots[0] && access(state->roots[0], F_OK) == 0];

            g_free(*root);
            *root = g_strconcat(task, "/root", NULL);
        }
        state->code_offset = mapping->file_offset;
        state->code_length = mapping->length;
        pthread_mutex_unlock(&state->lock);
        set->latest_file = state;
        set->latest_pid = event->pid;
    }
    return state;
}

/* The part of .bss that lies past the file's last page is mapped as anonymous memory. */
static bool continues_latest_file(const struct pt_module_set *set, const struct pt_event *event)
{
    const struct pt_elf_image *image = set->latest_file ? set->latest_file->image : NULL;

    if (!image || set->latest_pid != event->pid || event->mapping.executable)
        return false;

    uint64_t elf_addr = event->mapping.start - set->latest_file->code_bias;
    uint64_t page = getpagesize();
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];

        if (segment->p_type == PT_LOAD && elf_addr < segment->p_vaddr + segment->p_memsz &&
            elf_addr == (segment->p_vaddr + segment->p_filesz + page - 1) / page * page)
            return true;
    }
    return false;
}

struct pt_module *pt_module_set_open(struct pt_module_set *set, const struct pt_event *mapping)
{
    const struct pt_mapping_event *mapped = &mapping->mapping;
    g_autofree char *build_id = pt_build_id_text(mapped->build_id, mapped->build_id_size);

    if (mapping->pid == PT_KERNEL_PID) {
        if (!set->live && g_str_has_prefix(mapped->path, KERNEL_PREFIX))
            describe_kernel(set, mapped, build_id);
        return pt_module_set_kernel(set);
    }
    /* A 32-bit process has a vDSO of another kind, below 4 GiB. */
    if (g_str_equal(mapped->path, "[vdso]"))
        return &find_vdso(set, build_id, set->live && mapped->start > UINT32_MAX)->module;
    if (pt_mapped_file_is_successors_id(mapping, build_id))
        *build_id = '\0';
    if (!pt_path_is_anonymous(mapped->path))
        return &open_file(set, mapping, build_id)->module;
    if (continues_latest_file(set, mapping))
        return &set->latest_file->module;

    const char *label = mapped->path[0] == '[' ? mapped->path : "[anon]";
    return &without_image(set, PT_MODULE_ANONYMOUS, label, "", 0, NULL)->module;
}

struct pt_module *pt_module_set_find(struct pt_module_set *set, enum pt_module_kind kind,
                                     const char *path, const char *build_id,
                                     const struct pt_fingerprint *fingerprint)
{
    struct file_search search = {.set = set,
                                 .file = {.path = path, .has_build_id = *build_id},
                                 .build_id = build_id,
                                 .fingerprint =
                                     fingerprint ? *fingerprint : (struct pt_fingerprint){0}};

    switch (kind) {
    case PT_MODULE_FILE:
        return &find_file(&search)->module;
    case PT_MODULE_VDSO:
        return &find_vdso(set, build_id, false)->module;
    case PT_MODULE_KERNEL:
        return &unknown_kernel(set, build_id)->module;
    default:
        return &without_image(set, kind, path, build_id, 0, "it has no file")->module;
    }
}
