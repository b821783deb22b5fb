# Recursion, blocks and exceptions, with known numbers of calls. Runs on CRuby and JRuby 9.3.
#
#   fib 177   visit 40   each_twice 10   risky 30   fail_deep 30   recover 10   find_first 5
#   leap 7    hop 7      produce 3       pause 6    after 4        in_thread 1  tick 25
class Calls
  def fib(n)
    n < 2 ? n : fib(n - 1) + fib(n - 2)
  end

  def visit(item)
    item
  end

  def each_twice(items)
    items.each do |item|
      yield item
      yield item
    end
  end

  def fail_deep(depth)
    raise ArgumentError, 'on purpose' if depth == 0

    [depth].each { |level| fail_deep(level - 1) }
  end

  def risky(round)
    fail_deep(2) if round % 3 == 0
  rescue ArgumentError
    recover
  end

  def recover; end

  def find_first(items)
    items.each { |item| break item if item > 1 }
  end

  def hop
    throw :landed
  end

  def leap
    catch(:landed) { hop }
  end

  def pause
    Fiber.yield
  end

  # Its fiber is abandoned in the second pause.
  def produce
    pause
    pause
    pause
  end

  def after; end

  def tick; end

  def in_thread
    25.times { tick }
  end

  def run
    fib(10)
    10.times { each_twice([1, 2]) { |item| visit(item) } }
    after
    30.times { |round| risky(round) }
    after
    5.times { find_first([1, 2, 3]) }
    7.times { leap }
    after
    3.times do
      fiber = Fiber.new { produce }
      2.times { fiber.resume }
    end
    after
    Thread.new { in_thread }.join
  end
end

Calls.new.run
