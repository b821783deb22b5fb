word_count = executable('word-count', 'word_count.c', dependencies: dependency('threads'))
