/* Has libbpf load an object against a selection of the kernel's types. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/bpf/kernel_types.h"
#include "src/bpf/loader.h"

#define TRACEPOINT "pt_tracepoint/"
#define ITERATOR "pt_iterator/"
#define LARGEST_TYPES (64 << 20)

/* libbpf takes a path when it opens an object, and reads the types there when it loads it. */
static _Thread_local int types_fd = -1;
static _Thread_local GHashTable *kernel_ids; /* by name, during a load */

/* The type by which the kernel knows where @program runs; or NULL. */
static const char *attach_type_name(const struct bpf_program *program)
{
    const char *section = bpf_program__section_name(program);

    return g_str_has_prefix(section, TRACEPOINT) || g_str_has_prefix(section, ITERATOR)
               ? strchr(section, '/') + 1
               : NULL;
}

/* libbpf reads all the kernel's types for a tracing program, unless that traces another program.
 * So it is told of one, which set_target() takes back. */
static int defer_target(struct bpf_program *program, long cookie)
{
    return bpf_program__set_attach_target(program, INT_MAX, NULL);
}

static int set_target(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
    options->attach_prog_fd = 0;
    options->attach_btf_id =
        GPOINTER_TO_UINT(g_hash_table_lookup(kernel_ids, attach_type_name(program)));
    return options->attach_btf_id ? 0 : -ESRCH;
}

static int attach(const struct bpf_program *program, long cookie, struct bpf_link **link)
{
    *link = bpf_program__expected_attach_type(program) == BPF_TRACE_ITER
                ? bpf_program__attach_iter(program, NULL)
                : bpf_program__attach_trace(program);
    return *link ? 0 : -errno;
}

static void register_sections(void)
{
    LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_setup_fn = defer_target,
                .prog_prepare_load_fn = set_target, .prog_attach_fn = attach);

    libbpf_register_prog_handler(TRACEPOINT, BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, &handler);
    libbpf_register_prog_handler(ITERATOR, BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, &handler);
}

static void close_types(void)
{
    if (types_fd >= 0)
        close(types_fd);
    types_fd = -1;
}

const struct bpf_object_open_opts *pt_bpf_open_options(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local struct bpf_object_open_opts options = {.sz = sizeof(options)};
    static _Thread_local char path[40];
    struct rlimit limit;

    pthread_once(&once, register_sections);
    close_types(); /* of an object that was never loaded */
    /* That limit holds for a file in memory too, and ends the process. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= LARGEST_TYPES)
        types_fd = memfd_create("btf", MFD_CLOEXEC);
    g_snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", types_fd);
    options.btf_custom_path = types_fd < 0 ? NULL : path;
    return &options;
}

/* Returns whether a function is among them. */
static bool list_names(const struct bpf_object *object, GHashTable *names)
{
    const struct btf *btf = bpf_object__btf(object);
    struct bpf_program *program;
    bool has_function = false;

    for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        const char *name = btf__name_by_offset(btf, type->name_off);
        const char *flavour = g_strrstr(name, "___");

        if (*name && (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
            g_hash_table_insert(names, flavour ? g_strndup(name, flavour - name) : g_strdup(name),
                                NULL);
    }
    bpf_object__for_each_program(program, object)
    {
        if (attach_type_name(program))
            g_hash_table_insert(names, g_strdup(attach_type_name(program)), NULL);
        has_function |= bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
    }
    return has_function;
}

/* Without a file, libbpf reads the kernel's own. */
static bool publish(GBytes *types)
{
    size_t size;
    const void *bytes = g_bytes_get_data(types, &size);

    return types_fd < 0 || write(types_fd, bytes, size) == (ssize_t)size;
}

/* A later kernel may have a kind of type that only a later libbpf knows. */
static GBytes *select_types(const struct bpf_object *object)
{
    bool with_functions = list_names(object, kernel_ids);
    g_autoptr(GBytes) all = pt_btf_read(PT_BPF_KERNEL_TYPES);

    if (!all)
        return NULL;

    GBytes *selection = pt_btf_select(all, kernel_ids, with_functions);
    struct btf *parsed = selection ? NULL : btf__load_vmlinux_btf();
    GHashTableIter names;
    void *name;

    if (!parsed)
        return selection;
    for (g_hash_table_iter_init(&names, kernel_ids); g_hash_table_iter_next(&names, &name, NULL);) {
        int kind = g_str_has_prefix(name, "bpf_iter_") ? BTF_KIND_FUNC : BTF_KIND_TYPEDEF;
        int id = btf__find_by_name_kind(parsed, name, kind);

        g_hash_table_iter_replace(&names, GINT_TO_POINTER(MAX(id, 0)));
    }
    btf__free(parsed);
    return g_steal_pointer(&all);
}

bool pt_bpf_load(struct bpf_object_skeleton *skeleton)
{
    kernel_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    GBytes *types = select_types(*skeleton->obj);
    int failure = types && publish(types) && !bpf_object__load_skeleton(skeleton) ? 0 : errno ?: EIO;

    g_bytes_unref(types);
    g_clear_pointer(&kernel_ids, g_hash_table_unref);
    close_types();
    errno = failure;
    return !failure;
}
