# Workloads with known profiles:  scenes.rb SCENE [SECONDS] [EXTENSION]
# Each says "ready", waits for the end of its input, and at last prints its heavy share in percent.
$stdout.sync = true

module Clock
  def self.cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

class Work
  TIMES = { heavy: [], light: [] }.freeze

  def heavy(rounds)
    sum = 0
    sum = (sum + rounds) % 7 while (rounds -= 1) > 0 # the heavy line
  end

  def light(rounds)
    sum = 0
    sum = (sum + rounds) % 7 while (rounds -= 1) > 0
  end

  def timed(part)
    start = Clock.cpu
    yield
    TIMES[part] << Clock.cpu - start
  end

  def round
    rounds = rand(20_000..60_000)
    timed(:heavy) { heavy(3 * rounds) }
    timed(:light) { light(rounds) }
  end

  def self.run(seconds)
    finish = Clock.cpu + seconds
    work = new
    [1].each { work.round } while Clock.cpu < finish
  end

  def self.in_fiber(seconds) = Fiber.new { run(seconds) }.resume

  def self.share = 100 * TIMES[:heavy].sum / TIMES.values.sum(&:sum)
end

module Mixin
  def mixed = 'x'.match?(/x/) && 'y' =~ /y/ && yield
end

class Shapes
  include Mixin

  define_method(:made) { |&block| block.call }

  # Long enough to need several blocks of Ruby's index of lines. Its last is long.rb:302.
  class_eval("def long\n#{"@a = 1\n" * 300}yield\nend", 'long.rb', 1)

  def descend(depth, &block) = depth == 0 ? yield : descend(depth - 1, &block)
end

class Caller
  def outer(seconds) = Spin.around { inner(seconds) }
  def inner(seconds) = Spin.burn(seconds)
  def unlocked(seconds) = Spin.burn_unlocked(seconds)
end

# Each call runs code of its own, in memory that the calls before it have given back.
class Tenants
  SPIN = 'turns = 150_000; turns -= 1 while turns > 0'.freeze

  def left = occupy('left', 'Left')
  def right = occupy('right', 'Right')

  def occupy(method, name)
    Object.new.instance_eval("def in_#{method} = (#{SPIN}); in_#{method}", 'tenant.rb')
    RubyVM::InstructionSequence.compile("class In#{name}; #{SPIN}; end", 'tenant.rb').eval
  end
end

scene, seconds, extension = ARGV
seconds = Float(seconds || 1)
require extension if extension
require 'rdoc/rdoc' if scene == 'rdoc'
puts 'ready'
$stdin.read

case scene
when 'split'
  Work.run(seconds)
when 'threads'
  threads = Array.new(2) { Thread.new { Work.run(seconds / 3) } }
  threads << Thread.new { Work.in_fiber(seconds / 3) }
  threads.each(&:join)
when 'shapes'
  shapes = Shapes.new
  shapes.mixed { shapes.made { shapes.long { Work.run(seconds / 4) } } }
  shapes.descend(1500) { Work.run(seconds / 4) }
  Process.wait(fork { Shapes.new.descend(1) { Work.run(seconds) } })
  Ractor.new(seconds / 4) { |time| Shapes.new.mixed { nil while Clock.cpu < time } }.take
when 'extension'
  beside = Thread.new { Caller.new.unlocked(seconds / 2) }
  Caller.new.outer(seconds / 2)
  beside.join
when 'generated'
  Spin.generated(seconds)
when 'garbage'
  finish = Clock.cpu + seconds
  while Clock.cpu < finish
    Object.new.instance_eval('def once = Array.new(20_000) { "x" * 9 }; once', 'once.rb')
    GC.compact if rand(10) == 0
  end
when 'reused'
  start = Clock.cpu
  while Clock.cpu < start + seconds
    rand(2) == 0 ? Tenants.new.left : Tenants.new.right
    Clock.cpu < start + seconds / 2 ? GC.start : GC.disable
  end
when 'churn'
  finish = Process.times.then { _1.utime + _1.stime } + seconds
  until Process.times.then { _1.utime + _1.stime } > finish
    Array.new(4) { Thread.new { Fiber.new { Fiber.yield }.resume } }.each(&:join)
    Thread.new { Thread.exit }.join
  end
when 'rdoc'
  files = Dir[File.join(RbConfig::CONFIG['rubylibdir'], ENV.fetch('FILES', '{optparse,set,time,uri/*}.rb'))]
  RDoc::RDoc.new.document(['--quiet', '--op', 'rdoc-output', *files])
end
puts Work.share unless Work::TIMES[:heavy].empty?
