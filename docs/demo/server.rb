# Something with a contended GVL: three threads have quick jobs, while a fourth computes.
class Server
  def answer = sleep(0.005)

  def export(rows)
    sum = 0
    sum += rows while (rows -= 1) > 0
  end
end

server = Server.new
3.times { Thread.new { loop { server.answer } } }
200.times { server.export(1_000_000) }
