word_count = executable('word-count', 'word_count.c', dependencies: dependency('threads'))
executable('lock-table', 'lock_table.c', dependencies: dependency('threads'))
executable('hit-counts', 'hit_counts.c', dependencies: dependency('threads'))
executable('transfers', 'transfers.c', dependencies: dependency('threads'))
