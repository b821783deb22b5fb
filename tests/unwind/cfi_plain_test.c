/* The quick reader of unwind entries, against libdw. */
#include <dlfcn.h>

#include "src/unwind/cfi_plain.h"
#include "src/unwind/cfi_row.h"
#include "tests/process/subject.h"

#define STRIDE 3 /* bytes, so that few rows are passed over */

TEST(it_agrees_with_libdw_throughout_libc)
{
    Dl_info libc;

    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));

    struct pt_event mapping = mapping_of_file(libc.dli_fname);
    struct pt_unwind_table source =
        pt_unwind_table_eh_frame(pt_module_set_open(subject_create(true)->set, &mapping));
    struct pt_cfi_table *table = pt_cfi_table_create(source, pt_arch.machine);
    struct pt_unwind_entry entry;
    uint64_t asked = 0, read = 0, differing = 0;

    for (uint64_t next = 0; pt_unwind_entry_next(&source, &next, &entry);) {
        for (uint64_t address = entry.range.start; address < entry.range.end; address += STRIDE) {
            struct pt_rule ours = {0}, theirs = {0};

            asked++;
            if (!pt_cfi_plain_read(&pt_arch, &entry, address, &ours))
                continue;
            pt_cfi_row_read(&pt_arch, pt_cfi_table_entry(table, address), address, &theirs);
            read++;
            differing += memcmp(&ours, &theirs, sizeof(ours)) != 0;
        }
    }
    pt_cfi_table_destroy(table);
    CHECK_EQUAL(differing, 0);
    CHECK(read > asked / 2);
}
