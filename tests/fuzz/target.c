#include "tests/fuzz/target.h"

#include <sys/mman.h>
#include <unistd.h>

static GList *targets;
static char file_path[32];

void fuzz_register(const struct fuzz_target *target)
{
    targets = g_list_append(targets, (void *)target);
}

const GList *fuzz_targets(void)
{
    return targets;
}

GPtrArray *fuzz_seeds(const struct fuzz_target *target)
{
    GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);

    target->make_seeds(seeds);
    return seeds;
}

/* Never NULL, unlike g_memdup2. */
static void *exact_copy(const void *bytes, size_t size)
{
    return size ? g_memdup2(bytes, size) : g_malloc0(1);
}

uint64_t fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size)
{
    g_autofree uint8_t *copy = exact_copy(bytes, size);

    g_unsetenv("DEBUGINFOD_URLS");
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return target->run((struct pt_bytes){.at = copy, .size = size});
}

GByteArray *seed_add(GPtrArray *seeds)
{
    GByteArray *seed = g_byte_array_new();

    g_ptr_array_add(seeds, seed);
    return seed;
}

void seed_put(GByteArray *seed, const void *bytes, size_t size)
{
    g_byte_array_append(seed, bytes, size);
}

void seed_put_piece(GByteArray *seed, const void *bytes, size_t size)
{
    SEED_PUT(seed, uint16_t, size);
    seed_put(seed, bytes, size);
}

void seed_add_texts(GPtrArray *seeds, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        seed_put(seed_add(seeds), texts[i], strlen(texts[i]));
}

uint8_t input_byte(struct pt_bytes *input)
{
    return input->size && !input->overrun ? *(const uint8_t *)pt_bytes_array(input, 1, 1) : 0;
}

void *input_piece(struct pt_bytes *input, size_t *size)
{
    uint16_t length = 0;

    pt_bytes_copy(input, &length, sizeof(length));
    if (input->overrun)
        input->size = 0;
    *size = MIN(length, input->size);
    return exact_copy(pt_bytes_array(input, *size, 1), *size);
}

char *input_text(struct pt_bytes input)
{
    return g_strndup((const char *)input.at, input.size);
}

const char *input_file(struct pt_bytes input)
{
    static int fd = -1;

    if (fd < 0)
        fd = memfd_create("input", MFD_CLOEXEC);
    g_assert(!ftruncate(fd, 0) && pwrite(fd, input.at, input.size, 0) == (ssize_t)input.size);
    g_snprintf(file_path, sizeof(file_path), "/proc/self/fd/%d", fd);
    return file_path;
}

/* The linker puts these in place of the product's, so that a result depends on the input alone,
 * whatever paths that names. */
int open_any_file(const char *root, const char *path) __asm__("__real_pt_safe_open");
int open_file(const char *root, const char *path) __asm__("__wrap_pt_safe_open");
int open_file_for(uid_t user, const char *root,
                  const char *path) __asm__("__wrap_pt_safe_open_for");
void *image_from_file_for(uid_t user, const char *root,
                          const char *path) __asm__("__wrap_pt_elf_image_from_file_for");

int open_file(const char *root, const char *path)
{
    return g_str_equal(path, file_path) ? open_any_file(NULL, path) : -1;
}

int open_file_for(uid_t user, const char *root, const char *path)
{
    return open_file(root, path);
}

void *image_from_file_for(uid_t user, const char *root, const char *path)
{
    return NULL;
}

static void read_event(struct pt_sink *sink, const struct pt_event *event)
{
    g_free(pt_event_copy(event, g_malloc(pt_event_size(event))));
    ((struct event_reader *)sink)->samples += event->kind == PT_EVENT_SAMPLE;
}

struct event_reader event_reader(void)
{
    return (struct event_reader){.sink.emit = read_event};
}
