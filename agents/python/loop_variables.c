#include "agents/python/loop_variables.h"

#define LONGEST_INSTRUCTION 24 /* with its caches */
#define FEWEST_VOTES 8
#define SETTLED_VOTES 256 /* for the place of an outer loop, of which each stack has many */
#define MOST_PLACES 4096

struct ballot {
    uint16_t winner;
    uint16_t counts[PT_PYTHON_VARIABLES];
};

struct place_tally {
    uint16_t reads;
    struct ballot in_bytecode;
    struct ballot at_instruction;
};

struct pt_python_votes {
    struct place_tally anywhere; /* of innermost loops */
    GHashTable *by_pc;           /* of struct place_tally */
};

static struct pt_python_votes *votes_of(struct pt_python_vm *vm)
{
    if (!vm->votes) {
        vm->votes = g_new0(struct pt_python_votes, 1);
        vm->votes->by_pc = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    return vm->votes;
}

void pt_python_votes_destroy(struct pt_python_votes *votes)
{
    g_hash_table_unref(votes->by_pc);
    g_free(votes);
}

/* NULL once too many places are known. */
static struct place_tally *tally_at(struct pt_python_vm *vm, uint64_t pc)
{
    GHashTable *by_pc = votes_of(vm)->by_pc;
    struct place_tally *tally = g_hash_table_lookup(by_pc, (void *)pc);

    if (!tally && g_hash_table_size(by_pc) < MOST_PLACES) {
        tally = g_new0(struct place_tally, 1);
        g_hash_table_insert(by_pc, (void *)pc, tally);
    }
    return tally;
}

static uint64_t value_of(const struct pt_python_loop_variables *loop, uint32_t variable)
{
    uint64_t offset = (variable - PT_MAX_REGISTERS) * PT_WORD;
    uint64_t word;

    if (variable < PT_MAX_REGISTERS)
        return loop->registers[variable];
    return offset < loop->size && loop->host->read_stack(loop->host, loop->sp + offset, &word)
               ? word
               : 0;
}

static uint32_t winning_count(const struct ballot *ballot)
{
    return ballot->counts[ballot->winner];
}

static void add_vote(struct ballot *ballot, uint32_t variable)
{
    if (++ballot->counts[variable] > winning_count(ballot))
        ballot->winner = variable;
}

static void add_read(struct place_tally *tally)
{
    if (!tally || ++tally->reads < UINT16_MAX)
        return;
    tally->reads /= 2;
    for (uint32_t i = 0; i < PT_PYTHON_VARIABLES; i++) {
        tally->in_bytecode.counts[i] /= 2;
        tally->at_instruction.counts[i] /= 2;
    }
}

static bool follows(uint64_t value, struct pt_python_bytecode bytecode, uint64_t instruction)
{
    return value - PT_PYTHON_UNIT - instruction < LONGEST_INSTRUCTION && value != bytecode.start;
}

/* Either tally may be NULL. */
static void vote(struct place_tally *const tallies[2], const struct pt_python_loop_variables *loop,
                 struct pt_python_bytecode bytecode, uint64_t instruction)
{
    add_read(tallies[0]);
    add_read(tallies[1]);
    for (uint32_t i = 0; i < PT_PYTHON_VARIABLES; i++) {
        uint64_t value = value_of(loop, i);

        for (int t = 0; t < 2 && pt_python_bytecode_holds(bytecode, value); t++) {
            if (tallies[t])
                add_vote(&tallies[t]->in_bytecode, i);
            if (tallies[t] && follows(value, bytecode, instruction))
                add_vote(&tallies[t]->at_instruction, i);
        }
    }
}

void pt_python_vote(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                    struct pt_python_bytecode bytecode, uint64_t instruction)
{
    vote((struct place_tally *[]){&votes_of(vm)->anywhere, tally_at(vm, loop->pc)}, loop, bytecode,
         instruction);
}

/* A dead slot that stays in the commonest function may agree more often than the live variable
 * does, so all that have a quarter of the winner's votes are heard. */
static void hear(const struct ballot *ballot, uint32_t first,
                 const struct pt_python_loop_variables *loop, struct pt_python_clues *clues)
{
    clues->count = 0;
    if (winning_count(ballot) < FEWEST_VOTES)
        return;
    clues->addresses[clues->count++] = value_of(loop, first);
    for (uint32_t i = 0; i < PT_PYTHON_VARIABLES; i++) {
        if (i != first && 4U * ballot->counts[i] >= winning_count(ballot))
            clues->addresses[clues->count++] = value_of(loop, i);
    }
}

/* Only calls last long enough for most reads to find the thread still at the same instruction. */
void pt_python_find_clues(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                          struct pt_python_clues *clues)
{
    const struct place_tally *tally = tally_at(vm, loop->pc);
    bool is_known = tally && winning_count(&tally->in_bytecode) >= FEWEST_VOTES;

    tally = is_known ? tally : &vm->votes->anywhere;
    clues->are_exact =
        is_known && loop->is_calling && 2 * winning_count(&tally->at_instruction) > tally->reads;
    hear(&tally->in_bytecode,
         clues->are_exact ? tally->at_instruction.winner : tally->in_bytecode.winner, loop, clues);
}

bool pt_python_clues_follow(const struct pt_python_clues *clues, struct pt_python_bytecode bytecode,
                            uint64_t instruction)
{
    for (uint32_t i = 0; i < clues->count; i++) {
        if (follows(clues->addresses[i], bytecode, instruction))
            return true;
    }
    return false;
}

/* A caller stands still, so here the instruction itself must agree wherever the loop keeps it. */
bool pt_python_was_calling(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                           struct pt_python_bytecode bytecode, uint64_t instruction)
{
    struct place_tally *here = tally_at(vm, loop->pc);

    if (!here)
        return false;

    uint32_t votes = winning_count(&here->in_bytecode);
    bool agrees =
        2 * winning_count(&here->at_instruction) > votes
            ? follows(value_of(loop, here->at_instruction.winner), bytecode, instruction)
            : pt_python_bytecode_holds(bytecode, value_of(loop, here->in_bytecode.winner));
    if (votes < SETTLED_VOTES || !agrees)
        vote((struct place_tally *[]){here, NULL}, loop, bytecode, instruction);
    return agrees && votes >= FEWEST_VOTES;
}
