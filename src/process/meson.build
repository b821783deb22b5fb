demangle_header = cc.has_header('libiberty/demangle.h') ? 'libiberty/demangle.h' : 'demangle.h'
process_needs = [
  os,
  dependency('capstone', include_type: 'system'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('liblzma'),
  dependency('libxxhash'),
  cc.find_library('iberty', has_headers: demangle_header),
  cc.find_library('dl', required: false),
]

# Only its header: the library itself is loaded when there is something to download.
have_debuginfod = cc.has_header('elfutils/debuginfod.h', required: get_option('debuginfod'))
debuginfod_args = have_debuginfod ? ['-DPT_HAVE_DEBUGINFOD'] : []

process = declare_dependency(
  link_with: static_library(
    'process',
    'cfi_limits.c',
    'data_resolver.c',
    'debug_file.c',
    'debug_globals.c',
    'debug_info.c',
    'debug_locals.c',
    'debug_locations.c',
    'debug_names.c',
    'debug_types.c',
    'demangle.c',
    'downloader.c',
    'dwarf_budget.c',
    'elf_symbols.c',
    'fingerprint.c',
    'go_search.c',
    'go_table.c',
    'sigbus_guard.c',
    'function_identity.c',
    'image.c',
    'image_open.c',
    'kallsyms.c',
    'kernel_cache.c',
    'kernel_code.c',
    'kernel_symbols.c',
    'module.c',
    'module_set.c',
    'module_symbols.c',
    'plt.c',
    'ranges.c',
    'openmp_regions.c',
    'resolver.c',
    'mapped_file.c',
    'space.c',
    'split_unit.c',
    'symbol_table.c',
    'symbolizer.c',
    'unwind_entries.c',
    'x86_decoder.c',
    'x86_lengths.c',
    c_args: debuginfod_args,
    implicit_include_directories: false, # or our demangle.h would hide Fedora's
    dependencies: process_needs,
  ),
  dependencies: process_needs,
)
