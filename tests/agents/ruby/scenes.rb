# Workloads with known profiles:  scenes.rb SCENE [SECONDS] [EXTENSION]
# Each says "ready", waits for the end of its input, and at last prints what it measured.
$stdout.sync = true

module Clock
  def self.cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  def self.wall = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  def self.all = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
end

class Work
  TURN = Mutex.new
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
    start = Clock.all
    yield
    TIMES[part] << Clock.all - start
  end

  # It takes about 10 ms on any machine.
  def round
    rounds = (rand(0.001..0.004) * (@pace || 1e6)).ceil
    timed(:heavy) { heavy(3 * rounds) }
    timed(:light) { light(rounds) }
    @pace = rounds / [TIMES[:light].last, 1e-4].max # the clock may not have moved
  end

  # M:N threads have no clocks of their own, so all take turns and go by that of the process.
  def self.run(seconds)
    work = new
    while seconds > 0
      TURN.lock
      seconds += Clock.all
      [1].each { work.round }
      seconds -= Clock.all
      TURN.unlock
      Thread.pass
    end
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

class Tiny
  def a(n) = b(n) + 1
  def b(n) = c(n) + 1
  def c(n) = n + 1
  def x(list) = list.each { y(_1) }
  def y(n) = n + 1

  def run(seconds)
    finish = Clock.cpu + seconds
    list = [1, 2]
    turn = 0
    until (turn += 1) & 0xffff == 0 && Clock.cpu > finish
      a(turn)
      x(list)
    end
  end
end

class Litter
  def drop = Array.new(100_000) { [_1, _1, _1, _1] }

  # Gives the collector's milliseconds.
  def run(seconds)
    finish = Clock.cpu + seconds
    before = GC.stat[:time]
    drop while Clock.cpu < finish
    GC.stat[:time] - before
  end
end

# Both wait with the same native stack.
class Waits
  def long(time) = sleep(3 * time)
  def short(time) = sleep(time)

  # Gives the share of the long ones in percent.
  def run(seconds, time)
    spent = [0, 0]
    while spent.sum < seconds
      start = Clock.wall
      long(time)
      middle = Clock.wall
      short(time)
      spent = [spent[0] + middle - start, spent[1] + Clock.wall - middle]
    end
    100 * spent[0] / spent.sum
  end
end

class Jobs
  def job(seconds)
    finish = Clock.cpu + seconds
    5000.times {} while Clock.cpu < finish
  end

  def run(count, seconds) = count.times { Process.wait(fork { job(seconds); exit! 0 }) }
end

scene, seconds, extension = ARGV
seconds = Float(seconds || 1)
require extension if extension
%w[rubygems rdoc/rdoc].each { require _1 } if scene == 'rdoc'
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
  ractor = Ractor.new(seconds / 4) { |time| Shapes.new.mixed { nil while Clock.cpu < time } }
  ractor.respond_to?(:value) ? ractor.value : ractor.take
when 'extension'
  beside = Thread.new { Caller.new.unlocked(seconds / 2) }
  Caller.new.outer(seconds / 2)
  beside.join
when 'tiny'
  Tiny.new.run(seconds)
when 'litter'
  # Ruby measures its collector by the clock of the whole process, so that part runs alone.
  puts Litter.new.run(seconds)
  beside = Thread.new { Caller.new.unlocked(seconds / 5) }
  GC.start until beside.join(0.001)
when 'naps'
  puts Waits.new.run(seconds, 0.01)
when 'sleeps'
  puts Waits.new.run(seconds, seconds / 4)
when 'jobs'
  Jobs.new.run(20, seconds / 20)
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
