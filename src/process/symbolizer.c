/* A request passes through up to three stages, each with a thread and a queue of its own, so that
 * a slow stage never holds up an earlier one. */
#include "src/process/symbolizer.h"

#include "src/base/clock.h"
#include "src/base/note_prefixes.h"
#include "src/base/sort.h"
#include "src/base/thread.h"
#include "src/process/debug_info.h"
#include "src/process/downloader.h"
#include "src/process/module_symbols.h"
#include "src/process/resolver.h"

#define ANSWERS_PER_CALL 256
/* A profile from another machine lacks every binary, and one note each would bury the rest. */
#define RELEASE_INTERVAL (2 * PT_SECOND)
#define MISSING_FILES_TOLD 3

enum stage_name {
    STAGE_SYMBOLS,
    STAGE_SOURCE,
    STAGE_DOWNLOAD,
    STAGES
};

struct stage {
    struct pt_symbolizer *symbolizer;
    /* Takes requests of one module, and returns the stage that they go to next, or STAGES. */
    enum stage_name (*serve)(struct stage *stage, struct pt_symbol_request *requests, size_t count);
    struct pt_resolver *resolver;
    GHashTable *met; /* the modules that it has served before */
    bool started;
    pthread_t thread; /* started by its first request */
    GArray *queue;
    pthread_cond_t wake;
};

struct pt_symbolizer {
    struct pt_symbol_listener listener;
    struct pt_downloader *downloader; /* or NULL */
    atomic_bool stopping;

    pthread_mutex_t listener_lock; /* also guards said */
    GHashTable *said;              /* the notes given so far */
    GHashTable *missing_files;     /* the modules that were told of; for STAGE_SYMBOLS alone */

    pthread_mutex_t lock; /* guards the queues, the threads and unfinished */
    pthread_cond_t finished;
    size_t unfinished;
    struct stage stages[STAGES];
};

/* Takes @text. Says each thing once. */
static void note(struct pt_symbolizer *symbolizer, enum pt_note_level level, char *text,
                 const char *remedy)
{
    pthread_mutex_lock(&symbolizer->listener_lock);
    if (g_hash_table_add(symbolizer->said, text) && symbolizer->listener.note)
        symbolizer->listener.note(symbolizer->listener.user, level, text, remedy);
    pthread_mutex_unlock(&symbolizer->listener_lock);
}

/* With @only_intact, a file that has changed leaves the earlier answers standing. */
static void answer(struct stage *stage, const struct pt_symbol_request *requests, size_t count,
                   bool only_intact)
{
    struct pt_symbolizer *symbolizer = stage->symbolizer;
    struct pt_module_state *state = pt_module_state(requests->module);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct pt_source_frame));
    struct pt_symbol_answer answers[ANSWERS_PER_CALL];

    for (size_t done = 0; done < count && !symbolizer->stopping;) {
        size_t ready = 0;

        g_array_set_size(frames, 0);
        for (; ready < ANSWERS_PER_CALL && done < count && !symbolizer->stopping; ready++, done++) {
            const struct pt_source_frame *found =
                pt_resolver_frames(stage->resolver, &state->module, requests[done].elf_addr,
                                   &answers[ready].frame_count);

            answers[ready].ticket = requests[done].ticket;
            g_array_append_vals(frames, found, answers[ready].frame_count);
        }
        for (size_t i = 0, at = 0; i < ready; at += answers[i++].frame_count)
            answers[i].frames = &g_array_index(frames, struct pt_source_frame, at);
        if (only_intact && !pt_module_intact(state))
            return;

        pthread_mutex_lock(&symbolizer->listener_lock);
        symbolizer->listener.answer(symbolizer->listener.user, answers, ready);
        pthread_mutex_unlock(&symbolizer->listener_lock);
    }
}

static const char *remedy_for_missing_file(const struct pt_module *module)
{
    if (g_str_equal(module->unreadable, PT_NO_BUILD_ID))
        return "record with `perf record --buildid-mmap`, or with prof-top";
    return "put that file back, or install its debug information; root can also read the deleted "
           "files of a running process";
}

static bool is_one_too_many(struct pt_symbolizer *symbolizer, struct pt_module_state *state)
{
    if (g_hash_table_size(symbolizer->missing_files) < MISSING_FILES_TOLD)
        g_hash_table_add(symbolizer->missing_files, state);
    return !g_hash_table_contains(symbolizer->missing_files, state);
}

static void explain_missing_names(struct pt_symbolizer *symbolizer, struct pt_module_state *state,
                                  uint64_t elf_addr)
{
    const struct pt_module *module = &state->module;
    const struct pt_symbol_table *functions = pt_module_functions(state, PT_EFFORT_QUICK, elf_addr);
    const char *problem = functions->problem;
    const char *remedy = functions->remedy;

    if (!pt_module_intact(state)) {
        problem = "it was overwritten while it was being profiled";
    } else if (module->unreadable && !state->debug) {
        problem = module->unreadable;
        if (module->kind == PT_MODULE_FILE)
            remedy = remedy_for_missing_file(module);
    }
    if (problem && module->kind == PT_MODULE_FILE && is_one_too_many(symbolizer, state)) {
        note(symbolizer, PT_NOTE_WARNING,
             g_strdup(PT_NO_NAMES_FOR_THE_REST " their frames read MODULE+0xOFFSET"), NULL);
        return;
    }
    if (problem)
        note(symbolizer, PT_NOTE_WARNING,
             g_strdup_printf(PT_NO_NAMES_FOR_PATH " %s", module->path, problem), remedy);
}

static enum stage_name serve_symbols(struct stage *stage, struct pt_symbol_request *requests,
                                     size_t count)
{
    enum pt_module_kind kind = requests->module->kind;

    answer(stage, requests, count, false);
    explain_missing_names(stage->symbolizer, pt_module_state(requests->module), requests->elf_addr);
    return (kind == PT_MODULE_FILE || kind == PT_MODULE_VDSO) &&
                   !pt_module_state(requests->module)->lacks_source
               ? STAGE_SOURCE
               : STAGES;
}

static void explain_missing_lines(struct pt_symbolizer *symbolizer, struct pt_module_state *state)
{
    g_autofree char *missing = pt_debug_info_missing_part(state);

    if (missing)
        note(symbolizer, PT_NOTE_INFO,
             g_strdup_printf("no lines for %s: the shared part of its debug information, with "
                             "build id %s, is missing",
                             state->module.path, missing),
             "install its debug package, or set DEBUGINFOD_URLS");
    else if (pt_debug_info_is_packed_unreadably(state))
        note(symbolizer, PT_NOTE_INFO,
             g_strdup_printf("no lines for %s: this libelf cannot inflate its debug information",
                             state->module.path),
             "unpack it: objcopy --decompress-debug-sections FILE");
}

/* Each release costs the next lookups their page faults again. */
static void release_pages_if_due(struct pt_module_state *state)
{
    uint64_t now = pt_now();

    if (now < state->next_release)
        return;
    state->next_release = now + RELEASE_INTERVAL;
    pt_module_release_pages(state);
}

static enum stage_name serve_source(struct stage *stage, struct pt_symbol_request *requests,
                                    size_t count)
{
    struct pt_module_state *state = pt_module_state(requests->module);
    bool may_download = stage->symbolizer->downloader && *state->module.build_id;
    /* Read before the search, which could otherwise miss a download that ends meanwhile. */
    bool will_download = may_download && !state->download_tried;
    bool has_source = pt_resolver_has_source(stage->resolver, &state->module);

    if (has_source || state->debug) {
        answer(stage, requests, count, true);
        release_pages_if_due(state);
    }
    if ((state->image && state->image->has_bomb) || (state->debug && state->debug->has_bomb))
        note(stage->symbolizer, PT_NOTE_WARNING,
             g_strdup_printf("lines of %s may be missing: a debug section inflates past the limit",
                             state->module.path),
             "if you trust the file, unpack it: objcopy --decompress-debug-sections FILE");
    if (state->debug_too_costly)
        note(stage->symbolizer, PT_NOTE_WARNING,
             g_strdup_printf("lines of %s are missing: its debug information would take too much "
                             "memory for a file of its size",
                             state->module.path),
             "if you trust the file, unpack it: objcopy --decompress-debug-sections FILE");
    if (has_source)
        return STAGES;
    if (will_download)
        return STAGE_DOWNLOAD;

    state->lacks_source = !state->debug;
    if (g_hash_table_add(stage->met, state))
        explain_missing_lines(stage->symbolizer, state);
    return STAGES;
}

static enum stage_name serve_download(struct stage *stage, struct pt_symbol_request *requests,
                                      size_t count)
{
    struct pt_module_state *state = pt_module_state(requests->module);

    if (!state->download_tried) {
        g_autoptr(pt_error) error = pt_downloader_fetch(stage->symbolizer->downloader, state);

        state->download_tried = true;
        if (error)
            note(stage->symbolizer, PT_NOTE_INFO, g_strdup(error->cause), error->remedy);
    }
    return STAGE_SOURCE;
}

static void *run_stage(void *data);

/* The caller holds the lock, and wakes the stage once it has let go of that. */
static void enqueue(struct stage *stage, const struct pt_symbol_request *requests, size_t count)
{
    g_array_append_vals(stage->queue, requests, count);
    if (!stage->started && !stage->symbolizer->stopping) {
        stage->thread = pt_thread_start("symbols", run_stage, stage);
        stage->started = true;
    }
}

/* The kernel's list takes longest to read, so it goes last. */
static int compare_modules(const void *left, const void *right)
{
    const struct pt_module *a = ((const struct pt_symbol_request *)left)->module;
    const struct pt_module *b = ((const struct pt_symbol_request *)right)->module;
    int kernel = (a->kind == PT_MODULE_KERNEL) - (b->kind == PT_MODULE_KERNEL);

    return kernel ? kernel : (int)(a->id - b->id);
}

static void serve_batch(struct stage *stage, GArray *batch)
{
    struct pt_symbolizer *symbolizer = stage->symbolizer;

    pt_sort_by_key(batch);
    g_array_sort(batch, compare_modules);
    for (size_t done = 0, count; done < batch->len && !symbolizer->stopping; done += count) {
        struct pt_symbol_request *requests = &g_array_index(batch, struct pt_symbol_request, done);

        count = 1;
        while (done + count < batch->len && requests[count].module == requests->module)
            count++;

        enum stage_name next = stage->serve(stage, requests, count);
        pthread_mutex_lock(&symbolizer->lock);
        if (next != STAGES)
            enqueue(&symbolizer->stages[next], requests, count);
        else if ((symbolizer->unfinished -= count) == 0)
            pthread_cond_broadcast(&symbolizer->finished);
        pthread_mutex_unlock(&symbolizer->lock);
        if (next != STAGES)
            pthread_cond_signal(&symbolizer->stages[next].wake);
    }
}

static GArray *new_queue(void)
{
    return g_array_new(false, false, sizeof(struct pt_symbol_request));
}

static void *run_stage(void *data)
{
    struct stage *stage = data;
    struct pt_symbolizer *symbolizer = stage->symbolizer;

    while (!symbolizer->stopping) {
        pthread_mutex_lock(&symbolizer->lock);
        while (!stage->queue->len && !symbolizer->stopping)
            pthread_cond_wait(&stage->wake, &symbolizer->lock);

        g_autoptr(GArray) batch = stage->queue;
        stage->queue = new_queue();
        pthread_mutex_unlock(&symbolizer->lock);
        serve_batch(stage, batch);
    }
    return NULL;
}

struct pt_symbolizer *pt_symbolizer_create(struct pt_symbol_listener listener)
{
    struct pt_symbolizer *symbolizer = g_new0(struct pt_symbolizer, 1);
    struct stage *stages = symbolizer->stages;

    symbolizer->listener = listener;
    symbolizer->downloader = pt_downloader_create(&symbolizer->stopping);
    symbolizer->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    symbolizer->missing_files = g_hash_table_new(NULL, NULL);
    pthread_mutex_init(&symbolizer->listener_lock, NULL);
    pthread_mutex_init(&symbolizer->lock, NULL);
    pthread_cond_init(&symbolizer->finished, NULL);

    stages[STAGE_SYMBOLS].serve = serve_symbols;
    stages[STAGE_SYMBOLS].resolver = pt_resolver_create(PT_DETAIL_SYMBOLS);
    stages[STAGE_SOURCE].serve = serve_source;
    stages[STAGE_SOURCE].resolver = pt_resolver_create(PT_DETAIL_SOURCE);
    stages[STAGE_DOWNLOAD].serve = serve_download;
    for (struct stage *stage = stages; stage < stages + STAGES; stage++) {
        stage->symbolizer = symbolizer;
        stage->met = g_hash_table_new(NULL, NULL);
        stage->queue = new_queue();
        pthread_cond_init(&stage->wake, NULL);
    }
    return symbolizer;
}

void pt_symbolizer_destroy(struct pt_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;

    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->stopping = true;
    for (size_t i = 0; i < STAGES; i++)
        pthread_cond_signal(&symbolizer->stages[i].wake);
    pthread_mutex_unlock(&symbolizer->lock);

    for (size_t i = 0; i < STAGES; i++) {
        if (symbolizer->stages[i].started)
            pthread_join(symbolizer->stages[i].thread, NULL);
    }
    for (struct stage *stage = symbolizer->stages; stage < symbolizer->stages + STAGES; stage++) {
        pthread_cond_destroy(&stage->wake);
        g_array_unref(stage->queue);
        g_hash_table_unref(stage->met);
        pt_resolver_destroy(stage->resolver);
    }
    pthread_cond_destroy(&symbolizer->finished);
    pthread_mutex_destroy(&symbolizer->lock);
    pthread_mutex_destroy(&symbolizer->listener_lock);
    g_hash_table_unref(symbolizer->said);
    g_hash_table_unref(symbolizer->missing_files);
    pt_downloader_destroy(symbolizer->downloader);
    g_free(symbolizer);
}

void pt_symbolizer_request(struct pt_symbolizer *symbolizer,
                           const struct pt_symbol_request *requests, size_t count)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->unfinished += count;
    enqueue(&symbolizer->stages[STAGE_SYMBOLS], requests, count);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_cond_signal(&symbolizer->stages[STAGE_SYMBOLS].wake);
}

bool pt_symbolizer_wait(struct pt_symbolizer *symbolizer, uint64_t timeout)
{
    uint64_t end = pt_now() + MIN(timeout, PT_TIME_END / 2);
    struct timespec deadline = {.tv_sec = end / PT_SECOND, .tv_nsec = end % PT_SECOND};
    int timed_out = 0;

    pthread_mutex_lock(&symbolizer->lock);
    while (symbolizer->unfinished && !timed_out)
        timed_out = pthread_cond_clockwait(&symbolizer->finished, &symbolizer->lock,
                                           CLOCK_MONOTONIC, &deadline);

    bool finished = !symbolizer->unfinished;
    pthread_mutex_unlock(&symbolizer->lock);
    return finished;
}
