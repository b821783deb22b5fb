#include "agents/python/loop_variables.h"

#define LONGEST_INSTRUCTION 24 /* with its caches */
#define FEWEST_VOTES 8
#define MOST_PLACES 4096

struct tally {
    uint16_t in_bytecode[PT_PYTHON_VARIABLES];
    uint16_t at_instruction[PT_PYTHON_VARIABLES];
};

struct pt_python_votes {
    struct tally anywhere;
    GHashTable *by_pc; /* of struct tally */
};

struct pt_python_votes *pt_python_votes_create(void)
{
    struct pt_python_votes *votes = g_new0(struct pt_python_votes, 1);

    votes->by_pc = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return votes;
}

void pt_python_votes_destroy(struct pt_python_votes *votes)
{
    g_hash_table_unref(votes->by_pc);
    g_free(votes);
}

static void add_vote(uint16_t *counts, uint32_t variable)
{
    if (++counts[variable] < UINT16_MAX)
        return;
    for (uint32_t i = 0; i < PT_PYTHON_VARIABLES; i++)
        counts[i] /= 2;
}

void pt_python_vote(struct pt_python_votes *votes, const struct pt_python_loop_variables *loop,
                    struct pt_python_bytecode bytecode, uint64_t instruction)
{
    struct tally *here = g_hash_table_lookup(votes->by_pc, (void *)loop->pc);

    if (!here && g_hash_table_size(votes->by_pc) < MOST_PLACES) {
        here = g_new0(struct tally, 1);
        g_hash_table_insert(votes->by_pc, (void *)loop->pc, here);
    }

    struct tally *tallies[] = {&votes->anywhere, here};
    for (uint32_t i = 0; i < PT_PYTHON_VARIABLES; i++) {
        if (!pt_python_bytecode_holds(bytecode, loop->values[i]))
            continue;
        for (uint32_t t = 0; t < G_N_ELEMENTS(tallies) && tallies[t]; t++) {
            add_vote(tallies[t]->in_bytecode, i);
            if (loop->values[i] - PT_PYTHON_UNIT - instruction < LONGEST_INSTRUCTION &&
                loop->values[i] != bytecode.start)
                add_vote(tallies[t]->at_instruction, i);
        }
    }
}

static uint32_t winner_of(const uint16_t *counts)
{
    uint32_t winner = 0;

    for (uint32_t i = 1; i < PT_PYTHON_VARIABLES; i++)
        winner = counts[i] > counts[winner] ? i : winner;
    return winner;
}

/* A slot that is dead here may have agreed as often so far, so close rivals are heard too. */
void pt_python_find_clues(const struct pt_python_votes *votes,
                          const struct pt_python_loop_variables *loop,
                          struct pt_python_clues *clues)
{
    const struct tally *tally = g_hash_table_lookup(votes->by_pc, (void *)loop->pc);

    if (!tally || tally->in_bytecode[winner_of(tally->in_bytecode)] < FEWEST_VOTES)
        tally = &votes->anywhere;

    uint32_t winner = winner_of(tally->in_bytecode);
    uint32_t pointer = winner_of(tally->at_instruction);
    clues->count = 0;
    if (tally->in_bytecode[winner] < FEWEST_VOTES)
        return;
    clues->addresses[clues->count++] = loop->values[winner];
    for (uint32_t i = 0; i < PT_PYTHON_VARIABLES; i++) {
        if (i != winner && 4 * tally->in_bytecode[i] >= 3 * tally->in_bytecode[winner])
            clues->addresses[clues->count++] = loop->values[i];
    }
    clues->instruction = tally->at_instruction[pointer] && tally != &votes->anywhere
                             ? loop->values[pointer] - PT_PYTHON_UNIT
                             : 0;
}
