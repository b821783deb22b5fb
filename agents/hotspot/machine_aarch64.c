#include "agents/hotspot/machine.h"

#include <string.h>

#include "src/unwind/aarch64.h"

#define LOAD_NEXT_WORD 0x58000048 /* ldr x8, .+8 */
#define JUMP_TO_IT 0xd61f0100     /* br x8 */

/* 0, which is no instruction, outside @text. */
static uint32_t word_at(const struct pt_jvm_text *text, uint64_t pc)
{
    uint32_t word = 0;

    if (text->size >= sizeof(word) && pc - text->start <= text->size - sizeof(word))
        memcpy(&word, text->bytes + (pc - text->start), sizeof(word));
    return word;
}

struct pt_jvm_instruction pt_jvm_decode(const struct pt_jvm_text *text, uint64_t pc)
{
    uint32_t word = word_at(text, pc);
    int32_t distance = pt_aarch64_conditional_distance(word);

    if (distance)
        return (struct pt_jvm_instruction){PT_JVM_BRANCH, 4, pc + distance};
    if (pt_aarch64_is_jump(word))
        return (struct pt_jvm_instruction){PT_JVM_JUMP, 4, pc + pt_aarch64_branch_distance(word)};
    if (pt_aarch64_is_call(word))
        return (struct pt_jvm_instruction){PT_JVM_CALL, .length = 4};
    if ((word & 0xfffff000) == 0xd65f0000)
        return (struct pt_jvm_instruction){PT_JVM_RETURN, .length = 4};

    /* A jump through a register, a trap, or no instruction. */
    bool ends = word >> 25 == 0x6b || word >> 24 == 0xd4 || !(word >> 16);
    return (struct pt_jvm_instruction){ends ? PT_JVM_ELSEWHERE : PT_JVM_ONWARDS, .length = 4};
}

/* What the instructions before @pc put in the register @name: by adrp and add, or in three parts.
 */
static uint64_t loaded_address(const struct pt_jvm_text *text, uint64_t pc, uint32_t name)
{
    uint32_t first = word_at(text, pc - 12);
    uint32_t second = word_at(text, pc - 8);
    uint32_t third = word_at(text, pc - 4);

    if ((second & 0x9f00001f) == (0x90000000 | name) &&
        (third & 0xffc003ff) == (0x91000000 | name << 5 | name))
        return pt_aarch64_page_of(second, pc - 8) + pt_aarch64_addend(third);
    if ((first & 0xffe0001f) == (0xd2800000 | name) &&
        (second & 0xffe0001f) == (0xf2a00000 | name) && (third & 0xffe0001f) == (0xf2c00000 | name))
        return (first >> 5 & 0xffff) | (uint64_t)(second >> 5 & 0xffff) << 16 |
               (uint64_t)(third >> 5 & 0xffff) << 32;
    return 0;
}

bool pt_jvm_follows_call(const struct pt_jvm_text *text, uint64_t pc, uint64_t *target)
{
    uint32_t call = word_at(text, pc - 4);

    *target = 0;
    if (!pt_aarch64_is_call(call))
        return false;
    *target = call >> 26 == 0x25 ? pc - 4 + pt_aarch64_branch_distance(call)
                                 : loaded_address(text, pc - 4, call >> 5 & 31);

    /* What is out of reach is called through a stub behind the method's code. */
    if (word_at(text, *target) == LOAD_NEXT_WORD && word_at(text, *target + 4) == JUMP_TO_IT)
        *target = word_at(text, *target + 8) | (uint64_t)word_at(text, *target + 12) << 32;
    return true;
}
