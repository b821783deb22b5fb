#include "counters/perf_data/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "counters/perf_data/format.h"
#include "counters/perf_data/perf_data.h"
#include "counters/perf_data/stream.h"

#define MAGIC_SIZE 8
#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"
#define MAX_SECTION_SIZE ((uint64_t)64 * 1024 * 1024)

struct file_section {
    uint64_t offset;
    uint64_t size;
};

/* A piped file has no more of a header than this. */
struct preamble {
    char magic[MAGIC_SIZE];
    uint64_t header_size;
};

struct file_header {
    struct preamble preamble;
    uint64_t entry_size; /* of an attr and the section of its ids */
    struct file_section attrs;
    struct file_section data;
    struct file_section event_types;
    uint64_t features[4]; /* a bit for each section after the data */
};

static bool has_magic(const void *head, const char *magic)
{
    return !memcmp(head, magic, MAGIC_SIZE);
}

static bool is_perfs(const void *head, size_t size)
{
    return size >= MAGIC_SIZE && (has_magic(head, MAGIC) || has_magic(head, SWAPPED_MAGIC) ||
                                  has_magic(head, FIRST_MAGIC));
}

/* With --kcore or --threads, perf writes a directory. */
static int open_data(const char *path)
{
    g_autofree char *inside = g_build_filename(path, "data", NULL);

    if (!strcmp(path, "-"))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(g_file_test(inside, G_FILE_TEST_IS_REGULAR) ? inside : path, O_RDONLY | O_CLOEXEC);
}

/* False at the end of the input or on an error. */
static bool read_exactly(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(fd, (char *)bytes + done, size - done);

        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += MAX(count, 0);
    }
    return true;
}

bool pt_perf_data_claims(const char *path)
{
    char head[MAGIC_SIZE];
    struct stat status;

    if (!strcmp(path, "-"))
        return true;
    if (stat(path, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return S_ISFIFO(status.st_mode);

    int fd = open_data(path);
    if (fd < 0)
        return false;

    bool claimed = read_exactly(fd, head, sizeof(head)) && is_perfs(head, sizeof(head));
    close(fd);
    return claimed;
}

/* NULL unless all of it is there. The caller frees it. */
static uint8_t *read_section(int fd, struct file_section section)
{
    if (section.size > MAX_SECTION_SIZE || lseek(fd, (off_t)section.offset, SEEK_SET) < 0)
        return NULL;

    g_autofree uint8_t *bytes = g_malloc(section.size + 1);
    return read_exactly(fd, bytes, section.size) ? g_steal_pointer(&bytes) : NULL;
}

static bool read_events(int fd, const struct file_header *header,
                        struct pt_description *description)
{
    g_autofree uint8_t *entries = read_section(fd, header->attrs);

    if (!entries || header->entry_size <= sizeof(struct file_section) || !header->attrs.size ||
        header->attrs.size % header->entry_size)
        return false;

    for (uint64_t offset = 0; offset < header->attrs.size; offset += header->entry_size) {
        struct file_section place;
        struct pt_bytes attr = {.at = entries + offset, .size = header->entry_size - sizeof(place)};

        memcpy(&place, attr.at + attr.size, sizeof(place));

        g_autofree uint8_t *ids = read_section(fd, place);
        if (!ids || !pt_description_add_event(description, attr,
                                              (struct pt_bytes){.at = ids, .size = place.size}))
            return false;
    }
    return true;
}

static bool read_features(int fd, const struct file_header *header,
                          struct pt_description *description)
{
    struct file_section entry = {header->data.offset + header->data.size, sizeof(entry)};
    bool whole = true;

    for (unsigned feature = 0; feature <= PT_PERF_FEATURE_EVENT_NAMES; feature++) {
        if (!(header->features[0] >> feature & 1))
            continue;

        g_autofree struct file_section *place = (struct file_section *)read_section(fd, entry);
        entry.offset += entry.size;
        if (feature < PT_PERF_FEATURE_BUILD_IDS)
            continue; /* tracepoint formats, which are large and of no use here */

        g_autofree uint8_t *body = place ? read_section(fd, *place) : NULL;
        whole &=
            body && pt_description_add_feature(description, feature,
                                               (struct pt_bytes){.at = body, .size = place->size});
    }
    return whole;
}

static struct pt_error *damaged_header(const struct pt_perf_file *file)
{
    return pt_error_advise(
        pt_error_create("%s is cut short or damaged in its header, before any sample", file->name),
        "copy it again, or record again");
}

static struct pt_error *read_plain(struct pt_perf_file *file, struct file_header *header,
                                   struct pt_description *description)
{
    if (lseek(file->fd, 0, SEEK_CUR) < 0)
        return pt_error_advise(
            pt_error_create("%s has its event names at the end, so it cannot be read from a pipe",
                            file->name),
            "give the file's name, or record with `perf record -o -`");
    if (header->preamble.header_size != sizeof(*header) ||
        !read_exactly(file->fd, &header->entry_size, sizeof(*header) - sizeof(header->preamble)))
        return damaged_header(file);
    if (header->features[0] >> PT_PERF_FEATURE_DIRECTORY & 1)
        return pt_error_advise(
            pt_error_create(
                "%s is from `perf record --threads`, whose directories are not supported",
                file->name),
            "record without --threads");
    if (!read_events(file->fd, header, description))
        return damaged_header(file);

    file->data_offset = header->data.offset;
    file->unfinished = !header->data.size;
    if (!file->unfinished) {
        file->data_size = header->data.size;
        file->tail_damaged = !read_features(file->fd, header, description);
    }
    return lseek(file->fd, (off_t)file->data_offset, SEEK_SET) < 0 ? damaged_header(file) : NULL;
}

struct pt_error *pt_perf_file_init(struct pt_perf_file *file, const char *path,
                                   struct pt_description *description)
{
    struct file_header header = {0};

    *file = (struct pt_perf_file){
        .name = g_strdup(strcmp(path, "-") ? path : "standard input"),
        .data_offset = sizeof(header.preamble),
        .data_size = PT_STREAM_UNBOUNDED,
    };
    file->fd = open_data(path);
    if (file->fd < 0)
        return pt_error_from_errno(errno, "cannot open %s", file->name);
    if (isatty(file->fd))
        return pt_error_advise(pt_error_create("%s is a terminal", file->name),
                               "give a file's name, or pipe `perf record -o -` in");

    bool whole = read_exactly(file->fd, &header.preamble, sizeof(header.preamble));
    if (has_magic(header.preamble.magic, SWAPPED_MAGIC))
        return pt_error_advise(
            pt_error_create("%s is from a big-endian machine, which is not supported", file->name),
            "read it with `perf report`");
    if (has_magic(header.preamble.magic, FIRST_MAGIC))
        return pt_error_advise(
            pt_error_create("%s is in perf's first format, which is not supported", file->name),
            "read it with `perf report`");
    if (!has_magic(header.preamble.magic, MAGIC))
        return pt_error_advise(
            pt_error_create("%s holds no perf data", file->name),
            "give the file's name; or as -, pipe in a recording or `perf record -o -`");
    if (!whole)
        return damaged_header(file);
    return header.preamble.header_size == sizeof(header.preamble)
               ? NULL
               : read_plain(file, &header, description);
}

void pt_perf_file_deinit(struct pt_perf_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    g_free(file->name);
}
