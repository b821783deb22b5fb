# prof-top has a Ruby that it launches load this, for --agent ruby and --count-calls.
# Other Rubies than CRuby read RUBYOPT too, and lack RubyVM.
if defined?(RubyVM) && !defined?(ProfTop)
  begin
    require_relative 'prof_top_ruby.so'
  rescue LoadError => e
    warn "prof-top: this Ruby runs without our extension: #{e.message}"
    return
  end

  if ENV['PROF_TOP_RUBY_CHANNEL']
    # Before 3.3, YJIT leaves frames that are not safe to read from a signal handler.
    ProfTop.avoid_handler if RUBY_VERSION < '3.3' && defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?
    # Before 3.3, a thread that is killed ends unannounced. With M:N, it moves among native threads.
    ProfTop.watch_threads if ProfTop.report_stacks && RUBY_VERSION >= '3.3' && ENV['RUBY_MN_THREADS'].to_i == 0
  end

  if ENV['PROF_TOP_RUBY_GATE']
    module ProfTop
      # The probes of Ruby methods fire only while some TracePoint wants their events. The cheapest
      # is one for a thread that has ended, whose block never runs.
      TRACE = TracePoint.new(:call, :return) {}
      TRACE.enable(target_thread: Thread.new {}.join)

      module Forks
        def _fork
          pid = super
          ProfTop.await_probes if pid == 0
          pid
        end
      end
      Process.singleton_class.prepend(Forks) if Process.respond_to?(:_fork)
    end
    ProfTop.await_probes
  end
end
