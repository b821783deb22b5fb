/* A libjvm.so whose tables tell its release and nothing else. */
#include <stddef.h>
#include <stdint.h>

struct entry {
    const char *type;
    const char *field;
    int32_t is_static;
    uint64_t offset;
    void *address;
};

int release;
static struct entry entries[] = {{"Abstract_VM_Version", "_vm_major_version", 1, 0, &release}, {0}};

struct entry *gHotSpotVMStructs = entries;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct entry);
uint64_t gHotSpotVMStructEntryTypeNameOffset = offsetof(struct entry, type);
uint64_t gHotSpotVMStructEntryFieldNameOffset = offsetof(struct entry, field);
uint64_t gHotSpotVMStructEntryIsStaticOffset = offsetof(struct entry, is_static);
uint64_t gHotSpotVMStructEntryOffsetOffset = offsetof(struct entry, offset);
uint64_t gHotSpotVMStructEntryAddressOffset = offsetof(struct entry, address);
