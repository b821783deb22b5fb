/* Builds and runs a program that says where it is (programs/mark.h), and asks for the names of
 * those places. All that these functions return belongs to the current test. */
#pragma once

#include <pthread.h>

#include "src/process/space.h"
#include "src/process/symbolizer.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

/* Runs a command in the scratch folder, where $SRC is the folder of the programs' sources. */
#define SHELL(...) run_shell(text(__VA_ARGS__))
const char *run_shell(const char *command); /* gives its output */

#define PLAIN_SOURCES "$SRC/plain.c $SRC/other.c $SRC/mark.c"

struct subject {
    struct child *child;
    struct pt_module_set *set;
    struct pt_space space;
    struct pt_symbolizer *symbolizer;
    bool may_rename; /* DWARF may give a function another name than its symbol did */

    pthread_mutex_t lock;
    GPtrArray *answers; /* to the latest request: arrays of struct pt_source_frame */
    GStringChunk *strings;
    GString *notes;
};

struct subject *subject_create(bool live);
void subject_launch(struct subject *subject, const char *const *argv);

/* The mappings of the child as events, which a test may change before it applies them. */
GArray *subject_mappings(const struct subject *subject);
void subject_apply(struct subject *subject, const GArray *mappings);

/* All of the above, for a live program in the scratch folder. */
struct subject *subject_start(const char *program);

uint64_t mark_address(const struct subject *subject, const char *label);
uint32_t mark_line(const struct subject *subject, const char *label);
const struct pt_mapping *mark_mapping(const struct subject *subject, const char *label);
uint64_t mark_elf_address(const struct subject *subject, const char *label);

void subject_request(struct subject *subject, struct pt_module *module, uint64_t elf_addr);
size_t subject_answer_count(struct subject *subject);

/* These wait for the last answer, and give its frames. */
GArray *frames_in(struct subject *subject, struct pt_module *module, uint64_t elf_addr);
GArray *frames_at(struct subject *subject, const char *label);

const struct pt_source_frame *frame(const GArray *frames, size_t index);
const struct pt_source_frame *innermost(const GArray *frames);
const char *names(const GArray *frames); /* "outer > inner" */

/* What a source would report of the file at @path, mapped whole. Its process does not exist. */
struct pt_event mapping_of_file(const char *path);
void set_build_id(struct pt_mapping_event *mapping, const char *hex);
const char *build_id_of(const char *path);
uint64_t symbol_value(const char *path, const char *name); /* according to nm */
