# Threads whose waits are known:  locks.rb SCENE...
# It says "ready" and its process id once all scenes are under way, and ends with its input.
$stdout.sync = true

class Scenes
  def repeat(count)
    count.times { Thread.new { loop { yield; sleep 0.001 } } }
  end

  def await(*threads) = (sleep 0.001 until threads.all?(&:stop?))

  def computes(rounds) = (rounds -= 1 while rounds > 0)
  def naps = sleep(0.002)

  # The priority stretches its time slice from 0.1 s to 0.8 s.
  def keep_computing
    Thread.current.priority = 3
    loop { computes(1_000_000) }
  end

  def gvl
    await(*Array.new(2) { Thread.new { loop { naps } } })
    Thread.new do
      sleep 0.001 until $ready && Thread.main.stop?
      keep_computing
    end
  end

  def sleeps(mutex, time = 0.05) = mutex.synchronize { sleep time }
  def passes(mutex) = mutex.synchronize {}

  def mutex
    mutex = Mutex.new
    repeat(1) { sleeps(mutex) }
    repeat(3) { passes(mutex) }
  end

  def held
    mutex = Mutex.new
    await(Thread.new { sleeps(mutex, 1000) })
    await(Thread.new { passes(mutex) })
  end

  def crosses(first, second)
    first.synchronize do
      sleep 0.001 until second.locked?
      second.synchronize {}
    end
  end

  def deadlock
    pair = [Mutex.new, Mutex.new]
    [pair, pair.reverse].each { |order| Thread.new { crosses(*order) } }
    sleep 0.001 until pair.all?(&:locked?)
  end

  # None of these waits for a lock.
  def idles(mutex)
    [-> { Queue.new.pop }, -> { sleep }, -> { IO.pipe.then { |ends| ends[0].read(1); ends } },
     -> { mutex.synchronize { ConditionVariable.new.wait(mutex) } }].map do |wait|
      Thread.new { stays_idle(wait) }
    end
  end

  def stays_idle(wait) = wait.call

  def idle
    mutex = Mutex.new
    await(*idles(mutex))
    await(Thread.new { stays_idle(-> { mutex.synchronize { sleep } }) })
  end

  # The child's main thread is the one that waits.
  def forked
    if (child = fork)
      Process.wait(child)
      exit
    end
    Thread.new { $stdin.read; exit! 0 }
    puts "ready #{$$}"
    Thread.new { keep_computing }
    loop { naps }
  end
end

ARGV.each { Scenes.new.public_send(_1) }
puts "ready #{$$}"
$ready = true
$stdin.read
exit! 0 # An orderly exit would wake the idle threads, which then need the GVL.
