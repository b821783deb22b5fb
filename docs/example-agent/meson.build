install_data(
  'toy.c',
  'toy.h',
  'toy_agent.c',
  install_dir: get_option('datadir') / 'doc/prof-top/example-agent',
)

# Users build it against the installed header. This build is for the compiler's and linter's sake.
subdir('prof-top')
static_library(
  'example-agent',
  'toy.c',
  'toy_agent.c',
  build_by_default: false,
)
