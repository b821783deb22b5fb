#include "tests/process/subject.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "src/base/clock.h"

#define NO_PROCESS 0x7ffffff0

const char *run_shell(const char *command)
{
    const char *const *env = ARGV(text("SRC=%s", source_file("tests/process/programs")));
    struct child *shell =
        child_run(ARGV("sh", "-ec", command), &(struct child_options){.env = env});

    REQUIRE_THAT(shell->status == 0, "%s: %s", command, child_stderr(shell));
    return child_stdout(shell);
}

static void on_answers(void *user, const struct pt_symbol_answer *answers, size_t count)
{
    struct subject *subject = user;

    pthread_mutex_lock(&subject->lock);
    for (const struct pt_symbol_answer *answer = answers; answer < answers + count; answer++) {
        GArray *frames = g_array_new(false, false, sizeof(struct pt_source_frame));

        for (uint32_t i = 0; i < answer->frame_count; i++) {
            struct pt_source_frame copy = answer->frames[i];

            copy.name = g_string_chunk_insert(subject->strings, copy.name);
            copy.signature = g_string_chunk_insert(subject->strings, copy.signature);
            copy.file = g_string_chunk_insert(subject->strings, copy.file);
            g_array_append_val(frames, copy);
        }
        g_ptr_array_add(subject->answers, frames);
    }
    pthread_mutex_unlock(&subject->lock);
}

static void on_note(void *user, enum pt_note_level level, const char *note, const char *remedy)
{
    g_string_append_printf(((struct subject *)user)->notes, "%s\n", note);
}

static void destroy(void *data)
{
    struct subject *subject = data;

    pt_symbolizer_destroy(subject->symbolizer);
    pt_space_deinit(&subject->space);
    pt_module_set_destroy(subject->set);
    g_ptr_array_unref(subject->answers);
    g_string_chunk_free(subject->strings);
    g_string_free(subject->notes, true);
    g_free(subject);
}

/* No test may reach a server that the person running it has configured. */
__attribute__((constructor)) static void forget_servers(void)
{
    g_unsetenv("DEBUGINFOD_URLS");
}

struct subject *subject_create(bool live)
{
    struct subject *subject = g_new0(struct subject, 1);

    subject->set = pt_module_set_create(live);
    pt_space_init(&subject->space);
    pthread_mutex_init(&subject->lock, NULL);
    subject->answers = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    subject->strings = g_string_chunk_new(1024);
    subject->notes = g_string_new("");
    subject->symbolizer =
        pt_symbolizer_create((struct pt_symbol_listener){on_answers, on_note, subject});
    return check_defer(destroy, subject);
}

void subject_launch(struct subject *subject, const char *const *argv)
{
    subject->child = child_start(argv, NULL);
    child_await_output(subject->child, "ready");
}

GArray *subject_mappings(const struct subject *subject)
{
    GArray *events = g_array_new(false, false, sizeof(struct pt_event));
    pid_t pid = subject->child->pid;
    g_auto(GStrv) lines = g_strsplit(SHELL("cat /proc/%d/task/*/maps", pid), "\n", -1);

    for (char **line = lines; **line; line++) {
        struct pt_event event = {
            .kind = PT_EVENT_MAPPING, .pid = pid, .tid = pid, .time = pt_now()};
        struct pt_mapping_event *mapping = &event.mapping;
        char access[5] = "";
        int path = 0;

        sscanf(*line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->length, access, &mapping->file_offset,
               &mapping->device_major, &mapping->device_minor, &mapping->inode, &path);
        mapping->length -= mapping->start;
        mapping->executable = access[2] == 'x';
        mapping->path = (*line)[path] ? text("%s", *line + path) : "//anon";
        g_array_append_val(events, event);
    }
    return check_defer((GDestroyNotify)g_array_unref, events);
}

void subject_apply(struct subject *subject, const GArray *mappings)
{
    for (size_t i = 0; i < mappings->len; i++) {
        const struct pt_event *event = &g_array_index(mappings, struct pt_event, i);
        const struct pt_mapping_event *mapped = &event->mapping;
        struct pt_module *module = pt_module_set_open(subject->set, event);

        pt_space_map(&subject->space,
                     &(struct pt_mapping){mapped->start, mapped->start + mapped->length,
                                          pt_module_bias(module, mapped), module,
                                          .executable = mapped->executable});
    }
}

struct subject *subject_start(const char *program)
{
    struct subject *subject = subject_create(true);

    subject_launch(subject, ARGV(scratch(program)));
    subject_apply(subject, subject_mappings(subject));
    return subject;
}

static const char *mark_fields(const struct subject *subject, const char *label)
{
    const char *line = strstr(text("\n%s", child_stdout(subject->child)), text("\n%s ", label));

    REQUIRE_THAT(line, "no mark %s", label);
    return line + strlen(label) + 2;
}

uint64_t mark_address(const struct subject *subject, const char *label)
{
    return g_ascii_strtoull(mark_fields(subject, label), NULL, 16);
}

uint32_t mark_line(const struct subject *subject, const char *label)
{
    return g_ascii_strtoull(strchr(mark_fields(subject, label), ' '), NULL, 10);
}

const struct pt_mapping *mark_mapping(const struct subject *subject, const char *label)
{
    const struct pt_mapping *mapping = pt_space_find(&subject->space, mark_address(subject, label));

    REQUIRE_THAT(mapping, "%s is not mapped", label);
    return mapping;
}

uint64_t mark_elf_address(const struct subject *subject, const char *label)
{
    return mark_address(subject, label) - mark_mapping(subject, label)->bias;
}

void subject_request(struct subject *subject, struct pt_module *module, uint64_t elf_addr)
{
    g_ptr_array_set_size(subject->answers, 0);
    pt_symbolizer_request(subject->symbolizer, &(struct pt_symbol_request){elf_addr, module, 0}, 1);
}

size_t subject_answer_count(struct subject *subject)
{
    pthread_mutex_lock(&subject->lock);
    size_t count = subject->answers->len;
    pthread_mutex_unlock(&subject->lock);
    return count;
}

GArray *frames_in(struct subject *subject, struct pt_module *module, uint64_t elf_addr)
{
    subject_request(subject, module, elf_addr);
    REQUIRE(pt_symbolizer_wait(subject->symbolizer, 60 * PT_SECOND));
    REQUIRE(subject->answers->len > 0);

    GArray *last = subject->answers->pdata[subject->answers->len - 1];
    const struct pt_source_frame *first = frame(subject->answers->pdata[0], 0);
    /* A later answer that renamed a function would split its row. */
    if (!first->unnamed && !subject->may_rename) {
        CHECK_TEXT(frame(last, 0)->name, first->name);
        CHECK_TEXT(frame(last, 0)->signature, first->signature);
        CHECK_EQUAL(frame(last, 0)->twin, first->twin);
    }
    return check_defer((GDestroyNotify)g_array_unref, g_array_ref(last));
}

GArray *frames_at(struct subject *subject, const char *label)
{
    return frames_in(subject, mark_mapping(subject, label)->module,
                     mark_elf_address(subject, label));
}

const struct pt_source_frame *frame(const GArray *frames, size_t index)
{
    REQUIRE_THAT(index < frames->len, "no frame %zu among %u", index, frames->len);
    return &g_array_index(frames, struct pt_source_frame, index);
}

const struct pt_source_frame *innermost(const GArray *frames)
{
    return frame(frames, frames->len - 1);
}

const char *names(const GArray *frames)
{
    const char *joined = frame(frames, 0)->name;

    for (size_t i = 1; i < frames->len; i++)
        joined = text("%s > %s", joined, frame(frames, i)->name);
    return joined;
}

struct pt_event mapping_of_file(const char *path)
{
    struct stat status;

    REQUIRE(stat(path, &status) == 0);
    return (struct pt_event){
        .kind = PT_EVENT_MAPPING,
        .pid = NO_PROCESS,
        .tid = NO_PROCESS,
        .mapping = {.start = 0x10000000,
                    .length = status.st_size,
                    .path = path,
                    .executable = true,
                    .device_major = major(status.st_dev),
                    .device_minor = minor(status.st_dev),
                    .inode = status.st_ino},
    };
}

void set_build_id(struct pt_mapping_event *mapping, const char *hex)
{
    mapping->inode = mapping->device_major = mapping->device_minor = 0;
    mapping->build_id_size = strlen(hex) / 2;
    for (size_t i = 0; i < mapping->build_id_size; i++)
        mapping->build_id[i] =
            g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]);
}

const char *build_id_of(const char *path)
{
    return SHELL("readelf -n '%s' | sed -n 's/.*Build ID: //p' | tr -d '\\n'", path);
}

uint64_t symbol_value(const char *path, const char *name)
{
    return g_ascii_strtoull(SHELL("nm '%s' | grep ' %s$'", path, name), NULL, 16);
}
