#include "src/annotate/source_file.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/os/safe_open.h"

#define MAX_SOURCE_SIZE ((off_t)64 * 1024 * 1024)
#define MAX_LINE_SIZE 1000
#define TAB_WIDTH 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The size is taken once, so a file that grows or shrinks meanwhile does no harm. */
bool pt_source_file_init(struct pt_source_file *source, const char *path, uid_t user)
{
    errno = 0;

    int fd = pt_safe_open_for(user, NULL, path);
    struct stat status;
    ssize_t size = -1;

    *source = (struct pt_source_file){.next_number = 1};
    if (fd < 0)
        return false;
    if (fstat(fd, &status) == 0 && status.st_size && status.st_size <= MAX_SOURCE_SIZE) {
        source->bytes = g_malloc0(status.st_size + 1);
        source->modified = status.st_mtime;
        size = read(fd, source->bytes, status.st_size);
    }
    close(fd);
    if (size <= 0) {
        g_free(source->bytes);
        return false;
    }

    source->next = source->bytes;
    source->end = source->bytes + size;
    if (g_str_has_prefix(source->next, BYTE_ORDER_MARK))
        source->next += strlen(BYTE_ORDER_MARK);
    return true;
}

void pt_source_file_deinit(struct pt_source_file *source)
{
    g_free(source->bytes);
}

/* Compilers end a line at LF, at CR LF and at a lone CR. Returns its size without the ending. */
static size_t pass_line(struct pt_source_file *source)
{
    const char *start = source->next;
    const char *stop = start;

    while (stop < source->end && *stop != '\n' && *stop != '\r')
        stop++;
    source->next = stop + (stop < source->end);
    if (*stop == '\r' && *source->next == '\n')
        source->next++;
    source->next_number++;
    return stop - start;
}

char *pt_source_file_line(struct pt_source_file *source, uint32_t number)
{
    while (source->next_number < number && source->next < source->end)
        pass_line(source);
    if (source->next >= source->end)
        return NULL;

    const char *start = source->next;
    size_t size = pass_line(source);
    g_autofree char *valid = g_utf8_make_valid(start, MIN(size, MAX_LINE_SIZE));
    GString *text = g_string_new(NULL);
    unsigned column = 0;

    for (const char *in = valid; *in; in = g_utf8_next_char(in)) {
        gunichar character = g_utf8_get_char(in);

        do {
            g_string_append_unichar(text, character == '\t' ? ' ' : character);
            column++;
        } while (character == '\t' && column % TAB_WIDTH);
    }
    return g_string_free(text, false);
}
