/* A fuzz target: one parser, and sound inputs to start from. Each is linked into the fuzzer and
 * into the test that replays the corpus. A fault is a crash, a sanitizer's report or a failed
 * g_assert. */
#pragma once

#include <glib.h>

#include "src/base/bytes.h"
#include "src/base/source.h"

struct fuzz_target {
    const char *name;
    /* Returns how much it understood, in any unit. That is above 0 for every seed. */
    uint64_t (*run)(struct pt_bytes input);
    void (*make_seeds)(GPtrArray *seeds);
};

#define FUZZ_TARGET(name, run, make_seeds)                                                         \
    __attribute__((constructor)) static void register_##run(void)                                  \
    {                                                                                              \
        static const struct fuzz_target target = {name, run, make_seeds};                          \
        fuzz_register(&target);                                                                    \
    }

void fuzz_register(const struct fuzz_target *target);
const GList *fuzz_targets(void);

/* An array of GByteArray, which the caller frees. */
GPtrArray *fuzz_seeds(const struct fuzz_target *target);

/* Runs it on a copy that ends where the input does, so that a sanitizer sees every overrun. */
uint64_t fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size);

/* For make_seeds. A piece is a run of bytes after its length. */
GByteArray *seed_add(GPtrArray *seeds);
void seed_put(GByteArray *seed, const void *bytes, size_t size);
void seed_put_piece(GByteArray *seed, const void *bytes, size_t size);
void seed_add_texts(GPtrArray *seeds, const char *const *texts, size_t count);
#define SEED_PUT(seed, type, ...)                                                                  \
    seed_put(seed, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}))

/* For run. The caller frees a piece, which is aligned, and shorter if the input ends in it. */
uint8_t input_byte(struct pt_bytes *input);
void *input_piece(struct pt_bytes *input, size_t *size);
char *input_text(struct pt_bytes input);

/* The path of a file with these bytes, until the next call. It is the only one that a target can
 * make the product open. */
const char *input_file(struct pt_bytes input);

/* Reads all that each event points to, and counts the samples. */
struct event_reader {
    struct pt_sink sink;
    uint64_t samples;
};

struct event_reader event_reader(void);
