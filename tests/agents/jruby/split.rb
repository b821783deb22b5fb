# Spends three parts in heavy and one in <=>, and says what it measured.
class Work
  def spin(rounds)
    x = i = 0
    while i < rounds
      x = (x * 31 + i) & 0xffff
      i += 1
    end
  end

  def heavy
    spin(600_000)
  end

  def [](_index)
    1.times { heavy }
  end

  def <=>(_other)
    Namesake.new.spin(200_000)
  end
end

class Namesake
  def spin(rounds)
    x = i = 0
    while i < rounds
      x = (x * 31 + i) & 0xffff
      i += 1
    end
  end
end

CLOCK = java.lang.management.ManagementFactory.thread_mx_bean

def play(work, budget)
  heavy = light = 0
  while heavy + light < budget
    start = CLOCK.current_thread_cpu_time
    work[0]
    middle = CLOCK.current_thread_cpu_time
    work <=> 0
    heavy += middle - start
    light += CLOCK.current_thread_cpu_time - middle
  end
  100.0 * heavy / (heavy + light)
end

play(Work.new, 200_000_000)
puts 'ready'
$stdout.flush
$stdin.read
puts "heavy #{play(Work.new, 800_000_000)}"
