/* A compiled method's scopes, on bytes that are made by hand. */
#include "agents/hotspot/blob.h"
#include "tests/support/check.h"

TEST(scopes_cannot_loop_or_leave_their_tables)
{
    struct pt_jvm_layout layout = {.version = 17};
    uint64_t methods[] = {0x1000, 0x2000};
    uint8_t scopes[] = {0,         /* 1 */ 0, 1, 8,          /* 4 */ 1, 2, 3,
                        /* 7 */ 7, 1,         1, /* 10 */ 0, 3,         1, /* 13 */ 0};
    struct pt_jvm_blob blob = {.metadata = {(uint8_t *)methods, sizeof(methods)},
                               .scopes = {scopes, sizeof(scopes)}};
    struct pt_jvm_scope scope;

    REQUIRE(pt_jvm_blob_read_scope(&blob, &layout, 4, &scope));
    CHECK(scope.method == 0x2000 && scope.index == 2 && scope.caller == 1);
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, 7, &scope));
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, 10, &scope));
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, 13, &scope));
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, UINT32_MAX, &scope));
}
