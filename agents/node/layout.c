#include "agents/node/layout.h"

#include <string.h>

#define VERSION_PART(name) "_ZN2v88internal7Version6" name "_E"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

#define OLD_FUNCTIONS .shared_name = 16, .shared_script = 32, .shared_number = 52
#define OLD_ITEMS .literals_item = 2, .id_item = 5, .shared_item = 6, .inlining_item = 7
#define TRUSTED_CODE                                                                               \
    .closure_shared = 32, .bytecode_positions = 24, .bytecode_data = 64, .code_data = 8,           \
    .code_positions = 16, .code_start = 40, .code_header = 32, .feedback_slot = 48
#define SINCE_13                                                                                   \
    TRUSTED_CODE, .shared_name = 24, .shared_script = 40, .shared_number = 60, .code_flags = 52,   \
                  .code_size = 56, .literals_item = 3, .id_item = 6, .shared_item = 7,             \
                  .inlining_item = 8, .shared_is_wrapped = true, .scope_starts_with_range = true

/* Node.js 18, 20, 22, 24 and 26. */
static const struct pt_v8_offsets versions[] = {
    {{10, 2},
     OLD_FUNCTIONS,
     OLD_ITEMS,
     .closure_shared = 24,
     .bytecode_positions = 32,
     .bytecode_data = 54,
     .code_data = 16,
     .code_positions = 24,
     .code_flags = 48,
     .code_size = 40,
     .feedback_slot = 40,
     .regexp_kind = 3},
    {{11, 3},
     OLD_FUNCTIONS,
     OLD_ITEMS,
     .closure_shared = 24,
     .bytecode_positions = 32,
     .bytecode_data = 54,
     .code_data = 16,
     .code_positions = 24,
     .code_flags = 48,
     .code_size = 56,
     .code_start = 40,
     .code_header = 16,
     .feedback_slot = 40,
     .regexp_kind = 3},
    {{12, 4},
     OLD_FUNCTIONS,
     OLD_ITEMS,
     TRUSTED_CODE,
     .code_flags = 48,
     .code_size = 52,
     .regexp_kind = 3},
    {{13, 6}, SINCE_13, .regexp_kind = 3, .maglev_needs_checkpoints = true},
    {{14, 6}, SINCE_13, .regexp_kind = 4, .positions_have_two_flags = true},
};

#define CONSTANT(member, name)                                                                     \
    {                                                                                              \
        offsetof(struct pt_v8_constants, member), "v8dbg_" name                                    \
    }

static const struct {
    size_t offset;
    const char *symbol;
} constants[] = {
    CONSTANT(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
    CONSTANT(script_type, "type_Script__SCRIPT_TYPE"),
    CONSTANT(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE"),
    CONSTANT(bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
    CONSTANT(code_type, "type_Code__CODE_TYPE"),
    CONSTANT(debug_info_type, "type_DebugInfo__DEBUG_INFO_TYPE"),
    CONSTANT(interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE"),
    CONSTANT(baseline_kind, "CodeKindBaseline"),
    CONSTANT(wasm_frame, "frametype_WasmFrame"),
    CONSTANT(word_size, "TaggedSize"),
};

static bool read_number(struct pt_agent_host *host, const struct pt_agent_module *module,
                        const char *symbol, int32_t *number)
{
    uint64_t address = host->find_symbol(host, module, symbol, NULL);

    return address && host->read_module(host, module, address, number, sizeof(*number));
}

bool pt_v8_read_version(struct pt_agent_host *host, const struct pt_agent_module *module,
                        int32_t version[2])
{
    version[0] = version[1] = 0;
    if (!host->find_symbol(host, module, "v8dbg_SmiTagMask", NULL))
        return false;
    read_number(host, module, VERSION_PART("major"), &version[0]);
    read_number(host, module, VERSION_PART("minor"), &version[1]);
    return true;
}

static void read_bytecode_sizes(struct pt_agent_host *host, const struct pt_agent_module *module,
                                struct pt_v8_layout *layout)
{
    uint64_t size = 0;
    uint64_t address = host->find_symbol(host, module, BYTECODE_SIZES, &size);

    if (address && size <= sizeof(layout->bytecode_sizes) && size % 3 == 0 &&
        host->read_module(host, module, address, layout->bytecode_sizes, size))
        layout->bytecode_count = size / 3;
}

const struct pt_v8_offsets *pt_v8_offsets_of(const int32_t version[2])
{
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        if (memcmp(versions[i].version, version, sizeof(versions[i].version)) == 0)
            return &versions[i];
    }
    return NULL;
}

struct pt_error *pt_v8_layout_read(struct pt_agent_host *host, const struct pt_agent_module *module,
                                   const int32_t version[2], struct pt_v8_layout *layout)
{
    const struct pt_v8_offsets *known = pt_v8_offsets_of(version);

    if (!known)
        return pt_error_create("has a layout that is unknown here");
    *layout = (struct pt_v8_layout){.at = *known};
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        if (!read_number(host, module, constants[i].symbol,
                         G_STRUCT_MEMBER_P(&layout->is, constants[i].offset)))
            return pt_error_create("lacks the symbol %s", constants[i].symbol);
    }
    if (layout->is.word_size != sizeof(uint64_t))
        return pt_error_create("was built with pointer compression");

    /* The header is padded to the alignment of instructions, which depends on the CPU. */
    int32_t header = known->code_header;
    if (!header &&
        !read_number(host, module, "v8dbg_class_Code__instruction_start__uintptr_t", &header))
        return pt_error_create("does not say where its instructions start");
    layout->at.code_header = header;
    read_bytecode_sizes(host, module, layout);
    return NULL;
}
