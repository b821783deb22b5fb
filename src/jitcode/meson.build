jitcode_needs = [target, unwind]

jitcode = declare_dependency(
  link_with: static_library(
    'jitcode',
    'method.c',
    'ranges.c',
    'sampled_sites.c',
    'table.c',
    dependencies: jitcode_needs,
  ),
  dependencies: jitcode_needs,
)
