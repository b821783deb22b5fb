profile_needs = [base, dependency('libxxhash')]
profile = declare_dependency(
  link_with: static_library(
    'profile',
    files(
      'advice.c',
      'bounds.c',
      'formula.c',
      'inversion.c',
      'log.c',
      'log_fold.c',
      'metrics.c',
      'profile.c',
      'query.c',
      'rows.c',
      'shed_contexts.c',
      'shed_threads.c',
      'stacks.c',
      'summary.c',
      'totals.c',
      'tree.c',
      'tree_builder.c',
      'waiting.c',
      'within.c',
    ),
    dependencies: profile_needs,
  ),
  dependencies: profile_needs,
)
