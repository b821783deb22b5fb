# every-agent builds it against an installed prof-top. This gives the linter its flags.
executable(
  'announce',
  'announce.c',
  include_directories: include_directories('../../agents/jit/ijit'),
  link_with: jit_client,
  build_by_default: false,
)
