support_needs = [base, dependency('cunit')]
support = declare_dependency(
  link_with: static_library(
    'support',
    files('check.c', 'confine.c', 'folded.c', 'process.c', 'sanitizers.c'),
    c_args: [
      '-DPT_BUILD_ROOT="@0@"'.format(meson.project_build_root()),
      '-DPT_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    ],
    dependencies: support_needs,
  ),
  dependencies: support_needs,
)
