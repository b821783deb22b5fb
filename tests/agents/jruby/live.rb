# Makes calls in more contexts than are kept, and then waits with a method under way.
def leaf; end

def nest(depth)
  leaf
  nest(depth - 1) if depth > 0
end

def linger
  puts 'ready'
  $stdout.flush
  $stdin.read
end

Thread.new { nest(99) }.join
linger
nest(9)
puts 'done'
