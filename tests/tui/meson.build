terminal = declare_dependency(
  link_with: static_library('terminal', 'terminal.c', dependencies: support),
  dependencies: support,
)
