/* Judges a file's chunks before any of their rows reaches a profile, so that each applies whole or
 * not at all. */
#pragma once

#include "src/store/chunk.h"

struct pt_validator;

struct pt_validator *pt_validator_create(void);
void pt_validator_destroy(struct pt_validator *validator);

/* What is wrong with the file's next chunk, or NULL. After an error, call it no more. */
struct pt_error *pt_validator_check(struct pt_validator *validator, const Proftop__Chunk *chunk);
