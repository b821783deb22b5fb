annotate_needs = [profile, process, dependency('capstone', include_type: 'system')]
annotate = declare_dependency(
  link_with: static_library(
    'annotate',
    'annotation.c',
    'annotator.c',
    'builder.c',
    'disassembly.c',
    'kept_code.c',
    'source_file.c',
    'source_lines.c',
    dependencies: annotate_needs,
  ),
  dependencies: annotate_needs,
)
